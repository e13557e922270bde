// A grant's life: refreshing, rechecking, revoking, and what is stored.
import assert from "node:assert/strict";
import { globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { DEMO_ACCOUNT, DEMO_USER } from "../demo/api.ts";
import { ApiError } from "../demo/envelope.ts";
import { temporaryFolder } from "../scripts/lib/build.ts";
import { Visitor, connect, statusWith } from "./support/oauth.ts";
import { KEY, cloudflareSource, siteFor, withMock } from "./support/worker.ts";

const [MINE, THEIRS] = ["cfut_my-own-secret-token", "cfut_somebody-elses-token"];
const holders = {
  [MINE]: DEMO_USER,
  [THEIRS]: { ...DEMO_USER, user: { id: "other", email: "other@example.com" } },
};
const config = `[access]\nallow = ["account:${DEMO_ACCOUNT.id}"]\n`;
const source = 'auth = "caller"';

describe("grants", async () => {
  const storage = temporaryFolder();
  const { worker, upstream } = await withMock({
    config,
    source,
    holders,
    serving: { resourcePersistencePath: storage },
  });

  test("simultaneous refreshes all leave working tokens, and a second sign-in keeps the first", async () => {
    const first = await connect(worker, { api_token: MINE });
    await connect(worker, { api_token: MINE }, { client_id: first.client_id });
    const all = await Promise.all(Array.from({ length: 20 }, () => first.refresh()));
    assert.equal(new Set(all.map(({ json }) => json.refresh_token)).size, 20);
    for (const { json } of all) {
      assert.equal(await statusWith(worker, json.access_token), 200);
      assert.equal((await first.refresh(json.refresh_token)).status, 200);
    }
    assert.equal(await statusWith(worker, first.access_token), 200);
  });

  test("a minute later, a replay ends the grant, and a retry after a lost reply does not", async () => {
    const [replayed, lost, stolen, coded] = await Promise.all(
      [1, 2, 3, 4].map(() => connect(worker)),
    );
    const newest = (await replayed.refresh((await replayed.refresh()).json.refresh_token)).json;
    assert.equal(
      (await replayed.refresh()).status,
      200,
      "within the minute it is taken for a race",
    );
    await lost.refresh();
    const thiefs = (await stolen.refresh()).json;
    const rotated = await connect(worker);
    let latest = rotated.refresh_token;
    const rotate = async () => {
      for (let count = 0; count < 55; count++)
        latest = (await rotated.refresh(latest)).json.refresh_token;
    };
    await rotate();
    await sleep(61_000);
    await rotate();
    assert.match((await rotated.refresh()).json.error_description, /had been replaced/);
    assert.equal((await rotated.refresh(latest)).status, 400, "however long ago it was replaced");

    assert.equal((await replayed.refresh()).json.error, "invalid_grant");
    assert.deepEqual(
      [
        await statusWith(worker, newest.access_token),
        (await replayed.refresh(newest.refresh_token)).status,
      ],
      [401, 400],
    );
    assert.equal((await lost.refresh((await lost.refresh()).json.refresh_token)).status, 200);
    const owners = (await stolen.refresh()).json;
    assert.deepEqual(
      [
        (await stolen.refresh(thiefs.refresh_token)).status,
        await statusWith(worker, owners.access_token),
      ],
      [400, 401],
    );
    assert.deepEqual(
      [(await coded.redeem(coded.code)).status, await statusWith(worker, coded.access_token)],
      [400, 401],
    );
  });

  test("each refresh rechecks the credential, and only a refusal ends the grant", async () => {
    const { refresh, access_token } = await connect(worker, { api_token: MINE });
    upstream.on("/user", () => new Response("", { status: 503 }));
    assert.equal((await refresh()).json.error, "temporarily_unavailable");
    upstream.reset();
    assert.equal((await refresh()).status, 200);
    for (const path of ["/user", "/accounts", "/user/tokens/verify"])
      upstream.on(path, () => new ApiError(401, 1000, "Invalid API Token").toResponse());
    assert.equal((await refresh()).json.error, "invalid_grant");
    assert.equal(await statusWith(worker, access_token), 401);
  });

  test("a client can revoke its own tokens, and no others", async () => {
    const [mine, other] = [await connect(worker), await connect(worker)];
    const revoke = async (token: string) =>
      assert.equal(
        (await mine.visitor.post("/revoke", { token, client_id: mine.client_id })).status,
        200,
      );
    assert.equal(await statusWith(worker, mine.access_token), 200);
    for (const token of ["unknown", other.refresh_token, mine.access_token]) await revoke(token);
    assert.deepEqual(
      [await statusWith(worker, mine.access_token), await statusWith(worker, other.access_token)],
      [401, 200],
    );
    assert.equal((await mine.refresh(other.refresh_token)).status, 400);
    const next = (await mine.refresh()).json;
    await revoke(next.refresh_token);
    assert.deepEqual(
      [await statusWith(worker, next.access_token), (await mine.refresh()).status],
      [401, 400],
    );
  });

  test("a person sees and revokes their own grants, and the operator anyone's", async () => {
    async function signIn(fields: Record<string, string>) {
      const visitor = new Visitor(worker);
      await visitor.post("/grants", { ...(await visitor.fetch("/grants")).form, ...fields });
      const list = async () =>
        [...(await visitor.fetch("/grants")).body.matchAll(/name="revoke" value="(.+?)"/g)].map(
          ([, id]) => id,
        );
      const revoke = async (id: string) =>
        visitor.post("/grants", { ...(await visitor.fetch("/grants")).form, revoke: id });
      return { list, revoke };
    }
    const theirs = await connect(worker, { api_token: THEIRS });
    const [them, me, operator, nobody] = await Promise.all(
      [
        { api_token: THEIRS },
        { api_token: MINE },
        { access_key: KEY },
        { access_key: "wrong" },
      ].map((fields) => signIn(fields as {})),
    );
    const [id, ...more] = await them.list();
    assert.deepEqual(
      [
        more,
        (await me.list()).includes(id),
        (await operator.list()).includes(id),
        await nobody.list(),
      ],
      [[], false, true, []],
    );
    for (const outsider of [me, nobody]) await outsider.revoke(id);
    assert.equal(await statusWith(worker, theirs.access_token), 200);
    await operator.revoke(id);
    assert.deepEqual([await statusWith(worker, theirs.access_token), await them.list()], [401, []]);
  });

  test("storage holds no token or credential", async () => {
    const { access_token, refresh_token, code, client_id } = await connect(worker, {
      api_token: MINE,
    });
    const files = globSync(join(storage, "**")).filter((path) => statSync(path).isFile());
    const dump = Buffer.concat(files.map((path) => readFileSync(path)));
    assert.ok(dump.includes(client_id), "this is the storage");
    for (const secret of [access_token, refresh_token.split(".")[0], code, MINE, KEY])
      assert.equal(dump.includes(secret.slice(-20)), false);
  });

  test("grants survive a restart, but not a new ACCESS_KEY or removal from `allow`", async () => {
    const [keyed, pasted] = [await connect(worker), await connect(worker, { api_token: MINE })];
    const statuses = async () => [
      await statusWith(worker, keyed.access_token),
      await statusWith(worker, pasted.access_token),
    ];
    await worker.served.restart();
    assert.deepEqual([await statuses(), (await keyed.refresh()).status], [[200, 200], 200]);
    await worker.served.restart({ secrets: { ACCESS_KEY: `another-${"k".repeat(32)}` } });
    assert.deepEqual(await statuses(), [401, 200]);
    await worker.served.restart({ site: await siteFor(cloudflareSource(upstream.origin, source)) });
    assert.deepEqual(
      [await statuses(), (await pasted.refresh()).json.error],
      [[401, 401], "invalid_grant"],
    );
  });
});

describe("with short lifetimes", async () => {
  const { worker } = await withMock({
    config: "[limits]\naccess_token_seconds = 1\ngrant_seconds = 3",
  });

  test("an access token expires, a refresh near the end works, and an idle grant ends", async () => {
    const { access_token, expires_in, refresh } = await connect(worker);
    assert.equal(expires_in, 1);
    await statusWith(worker, access_token);
    await sleep(1100);
    const expired = await worker.post("{}", { authorization: `Bearer ${access_token}` });
    assert.match(
      expired.headers.get("www-authenticate")!,
      /^Bearer error="invalid_token", resource_metadata=/,
    );
    const renewed = await refresh();
    assert.equal(renewed.status, 200);
    await sleep(3100);
    assert.equal((await refresh(renewed.json.refresh_token)).json.error, "invalid_grant");
  });
});
