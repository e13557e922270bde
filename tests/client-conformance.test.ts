// The official conformance suite's scenarios for clients, run against the portal.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { temporaryFolder } from "../scripts/lib/build.ts";
import { ROOT } from "../scripts/lib/process.js";

const SCENARIOS = {
  "2025-11-25": ["initialize", "tools_call", "sse-retry"],
  "2026-07-28": [
    "tools_call",
    "request-metadata",
    "http-standard-headers",
    "http-custom-headers",
    "http-invalid-tool-headers",
    "sep-2322-client-request-state",
    "json-schema-ref-no-deref",
    "auth/metadata-var2",
    "auth/scope-step-up",
    "auth/token-endpoint-auth-post",
    "auth/pre-registration",
    "auth/resource-mismatch",
    "auth/iss-supported-missing",
    "auth/metadata-issuer-mismatch",
  ],
  "2025-03-26": ["auth/2025-03-26-oauth-endpoint-fallback"],
};

for (const [version, scenarios] of Object.entries(SCENARIOS)) {
  for (const scenario of scenarios) {
    test(`the client passes ${scenario} for ${version}`, async () => {
      const command = `node ${join(import.meta.dirname, "support", "conformance-client.ts")}`;
      const args = [
        "client",
        "--command",
        command,
        "--scenario",
        scenario,
        "--spec-version",
        version,
        "--timeout",
        "120000",
      ];
      const { stdout, stderr } = await promisify(execFile)(
        join(ROOT, "node_modules", ".bin", "conformance"),
        args,
        { cwd: temporaryFolder() },
      ).catch((error) => assert.fail(error.stdout + error.stderr));
      assert.match(stdout + stderr, /Passed: [1-9]\d*\/\d+, 0 failed, 0 warnings/);
    });
  }
}
