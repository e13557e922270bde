// The deployed Worker's main module. The build puts the rest beside it.
// The order matters: the Worker reads the bundle as it starts.
import "./bundle.js";

export * from "./index.js";
export { default } from "./index.js";
