// Finding or installing Chromium, for the tests of the pages.
import { existsSync } from "node:fs";
import { chromium } from "playwright-core";
import { UserError, output, run } from "./process.js";

function findChromium(): string | undefined {
  const onPath = ["chromium", "chromium-browser", "google-chrome"].map((name) =>
    output("which", [name]),
  );
  const elsewhere = [
    chromium.executablePath(),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  ];
  return [process.env.CHROMIUM, ...onPath, ...elsewhere].find((path) => path && existsSync(path));
}

export async function ensureChromium(): Promise<string> {
  if (!findChromium()) {
    console.error("Installing Chromium for the browser tests.");
    // As root, in a container, the distribution's package also brings the libraries that it needs.
    if (process.getuid?.() === 0 && output("apt-get", ["--version"])) {
      await run("apt-get", ["update", "-qq"]);
      await run("apt-get", ["install", "-qq", "--yes", "--no-install-recommends", "chromium"], {
        DEBIAN_FRONTEND: "noninteractive",
      });
    } else {
      await run("playwright-core", ["install", "--no-shell", "chromium"]);
    }
  }
  const path = findChromium();
  if (!path) throw new UserError("install Chromium or Chrome, or give its path in CHROMIUM");
  return path;
}
