//! Finding which era a server speaks, and keeping each person's session with it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use http::{HeaderValue, StatusCode};
use serde::Deserialize;
use url::Url;

use super::post::{Outbound, SESSION_HEADER};
use super::{Client, Fault};
use crate::access::Principal;
use crate::mcp::{Code, Era, LEGACY_VERSIONS, VERSIONS, implementation};
use crate::memo::Memo;

pub(super) const MAX_LINKS: usize = 2000;
const MODERN: &str = VERSIONS[0];
/// Some servers give this as their version over Streamable HTTP too. Its tools are the same.
const OLDEST: &str = "2024-11-05";

/// By the list's key and the person. Even under a shared credential, a session may hold what one person has done.
pub(super) type Links = Memo<(String, Principal), Result<Rc<Link>, Fault>>;

pub(super) struct Link {
    pub version: &'static str,
    pub session: Option<HeaderValue>,
    /// Where the last redirect led.
    pub url: RefCell<Url>,
    /// Whether the server has just agreed to it, so that a refusal cannot mean it has expired.
    is_new: Cell<bool>,
}

impl Link {
    pub fn is_modern(&self) -> bool {
        self.version == MODERN
    }

    pub fn era(&self) -> Era {
        if self.is_modern() { Era::Modern } else { Era::Legacy }
    }

    /// Whether a fault says that the session is gone, or that the server has changed its era.
    fn is_over(&self, fault: &Fault) -> bool {
        // Many servers answer 400 for an unknown session, where the specification says 404.
        let is_rejected =
            matches!(fault.status, Some(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND));
        fault.has_code(Code::UnsupportedVersion) || is_rejected && fault.is_from_transport()
    }
}

impl Client<'_> {
    /// Runs `work` on this person's link, and once more on a new one if the server has forgotten that.
    pub(super) async fn linked<T>(
        &self,
        list_key: &str,
        mut era: Option<Era>,
        mut work: impl AsyncFnMut(&Link) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (links, platform) = (&self.portal().links, self.upstream.scope.platform);
        let key = (list_key.to_owned(), self.upstream.caller.person.principal());
        let mut may_retry = true;
        loop {
            let open = async {
                let link = self.open(era).await;
                let lifetime_ms = if link.is_ok() { u64::MAX } else { 0 };
                (link.map(Rc::new), lifetime_ms)
            };
            let link = self.in_time(links.get(platform, key.clone(), open)).await;
            let link = link.map_err(|fault| Fault { was_sent: false, ..fault })?;
            may_retry &= !link.is_new.take();
            match work(&link).await {
                Err(fault) if link.is_over(&fault) => {
                    links.forget_if(&key, |held| {
                        held.as_ref().is_ok_and(|held| Rc::ptr_eq(held, &link))
                    });
                    if !std::mem::take(&mut may_retry) {
                        return Err(fault);
                    }
                    era = link.session.is_some().then_some(Era::Legacy);
                }
                outcome => return outcome,
            }
        }
    }

    /// `era` is what the server spoke when it was last heard from.
    async fn open(&self, era: Option<Era>) -> Result<Link, Fault> {
        let url = self.source.mcp().expect("only an MCP source has a client").url.clone().into();
        let mut link = Link {
            version: MODERN,
            session: None,
            url,
            is_new: Cell::new(era != Some(Era::Modern)),
        };
        match era {
            Some(Era::Modern) => return Ok(link),
            Some(Era::Legacy) => match self.initialize(&mut link).await {
                Err(fault) if fault.may_be_other_era() => {
                    (link.version, link.session) = (MODERN, None)
                }
                outcome => return outcome.map(|()| link),
            },
            None => {}
        }
        if !self.is_modern(&link).await? {
            self.initialize(&mut link).await?;
        }
        Ok(link)
    }

    async fn is_modern(&self, link: &Link) -> Result<bool, Fault> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Discovery {
            supported_versions: Vec<String>,
        }
        let lists = |versions: &[String], wanted: &[&str]| {
            versions.iter().any(|version| wanted.contains(&&**version))
        };
        let probe = Outbound::new("server/discover");
        let mut outcome = self.request(link, &probe).await;
        if outcome.as_ref().is_err_and(|fault| lists(&fault.supported, &[MODERN])) {
            outcome = self.request(link, &probe).await;
        }
        match outcome {
            Ok(result) => Ok(serde_json::from_slice(&result.bytes)
                .is_ok_and(|found: Discovery| lists(&found.supported_versions, &[MODERN]))),
            Err(fault)
                if fault.supported.iter().min().is_some_and(|oldest| **oldest >= *MODERN) =>
            {
                Err(fault)
            }
            Err(fault) if fault.may_be_other_era() => Ok(false),
            Err(fault) => Err(fault),
        }
    }

    async fn initialize(&self, link: &mut Link) -> Result<(), Fault> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Agreement {
            protocol_version: String,
        }
        link.version = LEGACY_VERSIONS[0];
        let (version, client) = (format!("\"{}\"", link.version), implementation().to_string());
        let params = vec![
            ("protocolVersion", version.as_bytes()),
            ("capabilities", b"{}"),
            ("clientInfo", client.as_bytes()),
        ];
        let id = self.new_id();
        let received =
            self.post(link, &Outbound { params, ..Outbound::new("initialize") }, Some(id)).await?;
        link.session = received.head.headers.get(SESSION_HEADER).cloned();
        let result = self.answer(link, id, received, None).await?;
        let agreed = serde_json::from_slice::<Agreement>(&result.bytes).ok();
        let known = LEGACY_VERSIONS.iter().copied().chain([OLDEST]);
        link.version = known
            .into_iter()
            .find(|&version| {
                agreed.as_ref().is_some_and(|agreed| agreed.protocol_version == version)
            })
            .ok_or_else(|| {
                Fault::unsent("the server speaks no version of MCP that this client does.")
            })?;
        self.post(link, &Outbound::new("notifications/initialized"), None).await.map(drop)
    }
}
