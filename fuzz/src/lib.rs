//! What the targets `description` and `catalog` share.

use codemode_catalog::{Catalog, DescribeOptions};

/// Reads a catalog in every way that the Worker does.
pub fn read_all(catalog: &Catalog) {
    catalog.search("create a thing", 5);
    catalog.nearest_route("GET", "/things/é/1");
    catalog.to_module("api", "https://example.com");
    for operation in catalog.operations().take(20) {
        catalog.route(operation.method, operation.path);
        catalog.input_schema(operation, &["key"]);
        for field in [None, Some("body.a"), Some("result")] {
            let _ = catalog
                .describe(operation, DescribeOptions { source: "api", enveloped: true, field });
        }
    }
}
