// The deployed Worker's main module. The build copies this folder, and puts the rest beside it.
// The order matters: the Worker reads the bundle as it starts.
import "./bundle.js";

export { Authority, default } from "./index.js";
