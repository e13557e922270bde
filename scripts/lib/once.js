// Doing a piece of set-up only when it is out of date, and in one process at a time.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** @param {string} path */
const read = (path) => (existsSync(path) ? readFileSync(path, "utf8") : undefined);

/** @param {string} lock */
function tryLock(lock) {
  try {
    writeFileSync(lock, `${process.pid}`, { flag: "wx" });
    return true;
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EEXIST") throw error;
  }
  try {
    // Signal 0 only asks whether the holder is still there.
    process.kill(Number(read(lock) || process.pid), 0);
  } catch {
    rmSync(lock, { force: true });
  }
  return false;
}

/**
 * Runs `work` unless the file `stamp` holds `version`, and then makes it so.
 * @param {string} stamp
 * @param {string} version
 * @param {() => Promise<void>} work
 * @param {string} [lock] For work that would delete a lock beside the stamp.
 */
export async function once(stamp, version, work, lock = `${stamp}.lock`) {
  if (read(stamp) === version) return;
  mkdirSync(dirname(lock), { recursive: true });
  while (!tryLock(lock)) await sleep(200);
  try {
    if (read(stamp) === version) return;
    rmSync(stamp, { force: true });
    await work();
    writeFileSync(stamp, version);
  } finally {
    rmSync(lock, { force: true });
  }
}
