//! Which web pages may call from a browser.

use http::Uri;
use url::Url;

use crate::config::{Origin, is_loopback};

/// Over plain HTTP, a page that is "the same origin" may have rebound its name to this machine,
/// so there only loopback counts. That also lets in local tools on other ports.
pub(crate) fn is_allowed_origin(origin: &str, own: &Uri, listed: &[Origin]) -> bool {
    if listed.iter().any(|listed| listed.as_str() == origin) {
        return true;
    }
    let (Ok(origin), Ok(own)) = (Url::parse(origin), Url::parse(&own.to_string())) else {
        return false;
    };
    is_loopback(&own) && is_loopback(&origin)
        || own.scheme() == "https" && own.origin() == origin.origin()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allows_only_its_own_listed_and_local_pages() {
        let listed = [Origin::try_from("https://app.example.com/".to_owned()).unwrap()];
        for (origin, own, allowed) in [
            ("https://mcp.example.com", "https://mcp.example.com/mcp", true),
            ("https://app.example.com", "https://mcp.example.com/mcp", true),
            ("http://localhost:6274", "http://127.0.0.1:8790/mcp", true),
            ("http://localhost:6274", "https://mcp.example.com/mcp", false),
            ("https://other.example.com", "https://mcp.example.com/mcp", false),
            ("http://rebound.example:8790", "http://rebound.example:8790/mcp", false),
            ("null", "http://127.0.0.1:8790/mcp", false),
        ] {
            assert_eq!(
                is_allowed_origin(origin, &own.parse().unwrap(), &listed),
                allowed,
                "{origin} at {own}"
            );
        }
    }
}
