// `FormData`, and its encoding as `multipart/form-data`.

/** @param {import("../native.js").Kit} kit */
export default ({ use, borrow }) => {
  const { Pairs } = use("web/pairs");
  const { Blob, File, bytesOf } = use("web/blob");

  /** @param {unknown} value */
  const isBytes = (value) => value instanceof ArrayBuffer || ArrayBuffer.isView(value);

  class FormData extends Pairs {
    /**
     * @param {any[]} args
     * @returns {[string, unknown]}
     */
    _pair(...args) {
      const [name, value, filename] = args;
      // A browser would send bytes as "1,2,3", and an object as "[object Object]".
      if (value instanceof Blob || isBytes(value) || filename !== undefined) {
        const { type, lastModified } = value;
        return [
          `${name}`,
          new File([value], filename ?? value.name ?? "blob", { type, lastModified }),
        ];
      }
      if (`${value}` === "[object Object]") {
        throw new TypeError(`the form field "${name}" is an object: pass JSON.stringify(value)`);
      }
      return super._pair(name, value);
    }
  }

  /**
   * A plain object as a form: a list of files repeats its name, and other objects go as JSON.
   * @param {object} fields
   * @param {(value: unknown) => string} toJson
   */
  function formOf(fields, toJson) {
    const form = new FormData();
    for (const [name, field] of Object.entries(fields)) {
      const isFile = (/** @type {unknown} */ value) => value instanceof Blob || isBytes(value);
      for (const value of Array.isArray(field) && field.some(isFile) ? field : [field]) {
        if (value === undefined || value === null) continue;
        if (isFile(value)) form.append(name, value, /** @type {any} */ (value).name ?? name);
        else form.append(name, typeof value === "object" ? toJson(value) : value);
      }
    }
    return form;
  }

  /** @param {string} name */
  const quoted = (name) => `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;

  /**
   * @param {object} body
   * @param {(value: unknown) => string} toJson
   */
  function encode(body, toJson) {
    const boundary = `codemode-${borrow("uuid")}`;
    const parts = [];
    for (const [name, value] of body instanceof FormData ? body : formOf(body, toJson)) {
      const file =
        value instanceof File
          ? `; filename=${quoted(value.name)}\r\nContent-Type: ${value.type || "application/octet-stream"}`
          : "";
      parts.push(
        `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}${file}\r\n\r\n`,
      );
      parts.push(value, "\r\n");
    }
    const bytes = bytesOf(new Blob([...parts, `--${boundary}--\r\n`]));
    return { mediaType: `multipart/form-data; boundary=${boundary}`, bytes };
  }

  return { FormData, encode };
};
