// Counts the DNS records of each of the demo's zones, through the typed module. Download that beside this file first:
//
//   export AGENT_GATEWAY_TOKEN=…
//   curl -fH "Authorization: Bearer $AGENT_GATEWAY_TOKEN" -o codemode.mts \
//     "http://127.0.0.1:8790/.well-known/mcp/codemode.ts?source=cloudflare"
//   node zones.mts
import codemode from "./codemode.mts";

const zones = await codemode.cloudflare_listZones();
for (const { id, name } of zones.result) {
  const records = await codemode.cloudflare_listDnsRecords({
    path: { zone_id: id! },
    query: { per_page: 5 },
  });
  console.log(`${name}: ${records.result_info?.total_count} records`);
}
