// `FormData`.

/** @param {import("../native.js").Kit} kit */
export default ({ use }) => {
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
      if (typeof value === "object" && `${value}`.includes("[object Object]")) {
        throw new TypeError(`the form field "${name}" is an object: pass JSON.stringify(value)`);
      }
      return super._pair(name, value);
    }
  }

  /**
   * For the host, which writes the multipart body: a `Body::Form` and its payload.
   * @param {FormData} form
   * @param {string} fieldsJson
   */
  function flatten(form, fieldsJson) {
    const [fields, ...contents] = [fieldsJson, ...form.values()].map(bytesOf);
    const parts = [...form].map(([name, value], index) => ({
      name,
      filename: value.name ?? null,
      mediaType: value.type || null,
      length: contents[index].length,
    }));
    const body = { form: { fieldsBytes: fields.length, parts } };
    return { body, payload: bytesOf(new Blob([fields, ...contents])) };
  }

  return { FormData, flatten };
};
