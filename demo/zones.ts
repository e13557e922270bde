// The demo's zones, with their DNS records, rulesets and analytics.
import { ApiError, type Call, type Routes, found, idSequence, ok, page } from "./envelope.ts";

interface DnsRecord {
  id: string;
  type: string;
  name: string;
  content: string;
  ttl: number;
  proxied: boolean;
}

interface Ruleset {
  id: string;
  name: string;
  kind: string;
  phase: string;
  version: string;
  rules: object[];
}

export function zoneRoutes(account: object): Routes {
  const [zoneId, recordId, rulesetId, ruleId] = ["20e", "d05", "5e7", "f11"].map(idSequence);

  function newRecord({
    type,
    name,
    content,
    ttl = 1,
    proxied = false,
  }: Partial<DnsRecord>): DnsRecord {
    if (!type || !name || !content)
      throw new ApiError(400, 9000, "A DNS record needs type, name and content");
    return { id: recordId(), type, name, content, ttl, proxied };
  }

  function newRuleset(name: string, kind: string, phase: string, rules: object[]): Ruleset {
    return {
      id: rulesetId(),
      name,
      kind,
      phase,
      version: "1",
      rules: rules.map((rule) => ({ id: ruleId(), enabled: true, ...rule })),
    };
  }

  function newZone(name: string, hosts: number) {
    const records = Array.from({ length: hosts }, (_, index) =>
      newRecord({
        type: "A",
        name: `host${index + 1}.${name}`,
        content: `192.0.2.${index + 1}`,
        proxied: index % 2 === 0,
      }),
    );
    records.push(newRecord({ type: "MX", name, content: `mail.${name}`, ttl: 3600 }));
    const managed = [
      newRuleset("DDoS L7 ruleset", "managed", "ddos_l7", []),
      newRuleset("Managed firewall ruleset", "managed", "http_request_firewall_managed", []),
    ];
    const entryPoints = managed.map(({ id, phase }) =>
      newRuleset("default", "zone", phase, [
        { action: "execute", expression: "true", action_parameters: { id } },
      ]),
    );
    return {
      zone: { id: zoneId(), name, status: "active", account },
      records,
      rulesets: [...managed, ...entryPoints],
    };
  }

  const zones = [newZone("example.com", 119), newZone("example.org", 2)];
  const zoneById = (id: string) =>
    found(
      zones.find(({ zone }) => zone.id === id),
      "Zone",
      1001,
    );
  const zoneOf = ({ params }: Call) => zoneById(params.zone_id);
  const recordOf = (call: Call) =>
    found(
      zoneOf(call).records.find(({ id }) => id === call.params.dns_record_id),
      "Record",
      81044,
    );
  const entryPointOf = (call: Call) =>
    zoneOf(call).rulesets.find(
      ({ kind, phase }) => kind === "zone" && phase === call.params.ruleset_phase,
    );
  const matches = (query: URLSearchParams, name: string, value: string) =>
    (query.get(name) ?? value) === value;

  return {
    "GET /zones": ({ query }) =>
      page(
        zones.map(({ zone }) => zone).filter(({ name }) => matches(query, "name", name)),
        query,
      ),
    "GET /zones/{zone_id}": (call) => ok(zoneOf(call).zone),

    "GET /zones/{zone_id}/dns_records": (call) => {
      const { query } = call;
      return page(
        zoneOf(call).records.filter(
          ({ type, name }) => matches(query, "type", type) && matches(query, "name", name),
        ),
        query,
      );
    },
    "POST /zones/{zone_id}/dns_records": async (call) => {
      const record = newRecord(await call.json());
      zoneOf(call).records.push(record);
      return ok(record);
    },
    "GET /zones/{zone_id}/dns_records/{dns_record_id}": (call) => ok(recordOf(call)),
    "PATCH /zones/{zone_id}/dns_records/{dns_record_id}": async (call) => {
      const record = recordOf(call);
      return ok(Object.assign(record, await call.json(), { id: record.id }));
    },
    "DELETE /zones/{zone_id}/dns_records/{dns_record_id}": (call) => {
      const { records } = zoneOf(call);
      return ok({ id: records.splice(records.indexOf(recordOf(call)), 1)[0].id });
    },

    "GET /zones/{zone_id}/rulesets": (call) =>
      ok(zoneOf(call).rulesets.map((ruleset) => ({ ...ruleset, rules: undefined }))),
    "GET /zones/{zone_id}/rulesets/{ruleset_id}": (call) =>
      ok(
        found(
          zoneOf(call).rulesets.find(({ id }) => id === call.params.ruleset_id),
          "Ruleset",
          10001,
        ),
      ),
    "GET /zones/{zone_id}/rulesets/phases/{ruleset_phase}/entrypoint": (call) =>
      ok(found(entryPointOf(call), "Entry point ruleset", 10003)),
    "PUT /zones/{zone_id}/rulesets/phases/{ruleset_phase}/entrypoint": async (call) => {
      const next = newRuleset(
        "default",
        "zone",
        call.params.ruleset_phase,
        (await call.json()).rules ?? [],
      );
      const current = entryPointOf(call);
      if (current)
        return ok(
          Object.assign(current, { rules: next.rules, version: `${Number(current.version) + 1}` }),
        );
      zoneOf(call).rulesets.push(next);
      return ok(next);
    },

    // No GraphQL parser: it knows one data set, and sends all of its fields.
    "POST /graphql": async (call) => {
      const { query = "" } = await call.json();
      const groups = [1, 2, 3].map((day) => ({
        dimensions: { date: `2026-12-0${day}` },
        sum: { requests: 1000 * day, threats: day },
      }));
      const unknown = (query.match(/\b\w+(Groups|Adaptive)\b/g) ?? []).filter(
        (name: string) => name !== "httpRequests1dGroups",
      );
      const data = query.includes("httpRequests1dGroups")
        ? { viewer: { zones: [{ httpRequests1dGroups: groups }] } }
        : null;
      const errors =
        data && unknown.length === 0
          ? null
          : [
              {
                message: "the demo has only the httpRequests1dGroups data set",
                path: ["viewer", "zones", ...unknown],
              },
            ];
      return Response.json({ data, errors });
    },
  };
}
