// `codemode.search` and `codemode.describe`.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { encode } from "gpt-tokenizer/encoding/o200k_base";
import { CLOUDFLARE, NEEDS_SPECS, readCases } from "./support/inputs.ts";
import { UNTHROTTLED, descriptionFile, withMock } from "./support/worker.ts";

const json = (schema: object) => ({ content: { "application/json": { schema } } });
const pet = (kind: string) => ({
  title: `${kind} pet`,
  properties: { kind: { enum: [kind] }, [`${kind}Only`]: { type: "integer" } },
});

describe("on a small description", async () => {
  const owner = { $ref: "#/components/schemas/Owner" };
  const base = {
    required: ["name"],
    properties: {
      id: { type: "string", readOnly: true },
      name: { type: "string", description: "Its name.\nNot `*/` code." },
    },
  };
  const more = {
    properties: {
      "odd key": { type: "array", items: { enum: ["a", 1] }, nullable: true },
      owner,
      pet: { oneOf: ["cat", "dog", "eel", "fox", "gnu"].map(pet) },
    },
  };
  const description = descriptionFile({
    paths: {
      "/shelters/{id}/pets": {
        get: {
          summary: "List pets",
          parameters: [
            { name: "mood", in: "query", required: true, schema: { enum: ["grumpy", "calm"] } },
          ],
        },
        post: {
          operationId: "addPet",
          summary: "Create a pet",
          requestBody: { required: true, ...json({ allOf: [base, more] }) },
          responses: { 200: json({ properties: { success: {}, result: base } }) },
        },
      },
      "/shelters/{id}/pets/{pet}": { delete: { summary: "Delete a pet" } },
      "/old/pets": { get: { summary: "List pets", deprecated: true } },
      "/healthchecks": { get: { summary: "List healthchecks" } },
    },
    components: {
      schemas: { Owner: { properties: { email: { type: "string" }, partner: owner } } },
    },
  });
  const { worker } = await withMock({ description });
  const described = async (args: string) =>
    (await worker.call("search", `codemode.describe(${args})`)).text;

  test("search knows verbs, other wording, enum values and deprecation", async () => {
    for (const [words, id] of [
      ["remove a pet", "DELETE /shelters/{id}/pets/{pet}"],
      ["add pets", "POST /shelters/{id}/pets"],
      ["show all the pets", "GET /shelters/{id}/pets"],
      ["grumpy", "GET /shelters/{id}/pets"],
      ["health checks", "GET /healthchecks"],
      ["helthchecks", "GET /healthchecks"],
    ]) {
      assert.equal((await worker.value("search", `codemode.search("${words}")`))[0].id, id, words);
    }
    const hits = await worker.value(
      "execute",
      "await codemode.search('list pets', { source: 'cloudflare', limit: 2 })",
    );
    assert.deepEqual(hits[1], {
      source: "cloudflare",
      id: "GET /old/pets",
      summary: "List pets (deprecated)",
    });
    assert.deepEqual(
      await worker.value(
        "search",
        "[codemode.search('zebra'), codemode.search(''), codemode.tools()]",
      ),
      [[], [], []],
    );
  });

  test("describe merges allOf, names a large union, and takes the envelope off", async () => {
    const expected = [
      "// Create a pet",
      "cloudflare.request({",
      ' method: "POST"',
      ' path: "/shelters/{id}/pets"',
      " body: {",
      "  name: string // Its name. Not `*/` code.",
      '  "odd key"?: ("a" | 1)[] | null',
      "  owner?: {email?: string; partner?: Owner}",
      "  pet?: CatPet | DogPet | EelPet | FoxPet | GnuPet",
      " }",
      "}): Promise<{result: {id?: string; name: string}}>",
      '// Open a {…} or a named type by its path: {field: "body.owner.partner"}',
    ].join("\n");
    for (const id of [
      "'POST /shelters/{id}/pets'",
      "'post /shelters/42/pets?x=1'",
      "'addPet'",
      "codemode.search('create pet')[0]",
    ]) {
      assert.equal(await described(id), expected);
    }
  });

  test("`field` opens one part", async () => {
    for (const [field, expected] of [
      ["body.pet.DogPet", /^\{kind\?: "dog"; dogOnly\?: number\}$/],
      ["pet.eel.eelOnly", /^number$/],
      ["body.pet.foxOnly", /^number$/],
      ["body.owner.partner.partner", /^\{email\?: string; partner\?: Owner\}/],
      ["result", /id\?: string/],
    ] as const) {
      assert.match(await described(`"addPet", { field: "${field}" }`), expected);
    }
    assert.equal(
      await described("'GET /shelters/1/pets', { field: 'query.mood' }"),
      '"grumpy" | "calm"',
    );
  });

  test("a mistake is answered with what there is", async () => {
    await worker.failure(
      "search",
      "codemode.describe('addPet', { field: 'body.nam' })",
      /The fields are: id, name, odd key/,
    );
    await worker.failure(
      "search",
      "codemode.describe('GET /shelters/12/pet')",
      /Nearest: GET \/shelters\/\{id\}\/pets$/m,
    );
    await worker.failure(
      "search",
      "codemode.describe('/shelters/12/pets')",
      /Nearest: GET .*, POST /,
    );
    await worker.failure(
      "search",
      "codemode.search('a', { top: 1 })",
      /`top`, expected `source` or `limit`/,
    );
    await worker.failure("search", "codemode.spec('other')", /The sources are: cloudflare/);
  });
});

describe("on Cloudflare's description", NEEDS_SPECS, async () => {
  const { worker } = await withMock({ config: UNTHROTTLED, description: CLOUDFLARE });

  for (const [file, share] of [
    ["queries", 0.9],
    ["more-queries", 0.8],
    ["held-out-queries", 0.8],
  ] as const) {
    test(`a right answer is in the first five for ${share * 100}% of ${file}.json`, async (t) => {
      const queries = readCases(file);
      const right = await worker.value(
        "search",
        `${JSON.stringify(queries)}.filter(({ query, any_of }) => codemode.search(query, { limit: 5 }).some(({ id }) => any_of.includes(id))).length`,
      );
      t.diagnostic(`${right} of ${queries.length}`);
      assert.ok(right >= share * queries.length, `${right} of ${queries.length}`);
    });
  }

  test("every operation's signature fits the output, at a fifth of its JSON's tokens", async (t) => {
    const each =
      "Object.entries(spec.paths).flatMap(([path, item]) => Object.entries(item).map(([method, op]) => [method + ' ' + path, op]))";
    const longest = await worker.value(
      "search",
      `Math.max(...${each}.map(([id]) => codemode.describe(id).length))`,
    );
    assert.ok(longest < 24_000, `${longest}`);
    const ratios: number[] = [];
    for (let index = 0; index < 3239; index += 17) {
      const { text } = await worker.call(
        "search",
        `const [id, op] = ${each}[${index}]; codemode.describe(id) + "\\0" + JSON.stringify(op)`,
      );
      // A cut JSON only makes the ratio worse.
      const [signature, whole] = text.split("\0");
      ratios.push(encode(signature).length / encode(whole).length);
    }
    const median = ratios.toSorted((a, b) => a - b)[ratios.length >> 1];
    t.diagnostic(`longest ${longest} characters, median ratio ${median.toFixed(3)}`);
    assert.ok(median <= 0.2, `${median}`);
  });
});
