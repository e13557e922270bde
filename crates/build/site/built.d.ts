declare module "*.wasm" {
  const module: WebAssembly.Module;
  export default module;
}

declare module "*.txt" {
  const text: string;
  export default text;
}

declare module "*/index.js" {
  export const Authority: object;
  const worker: object;
  export default worker;
}
