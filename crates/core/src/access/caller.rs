//! An admitted caller, and what each source lets them do.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Secret;
use super::identity::Identity;
use crate::config::{Manifest, Source};

pub(crate) struct Caller {
    pub person: Person,
    /// What they consented to, if they came with a token that we issued.
    pub consent: Option<Rc<Consent>>,
    /// `/mcp?readonly`.
    pub is_read_only: bool,
    /// Ours, as they have addressed it.
    pub origin: String,
}

#[derive(Clone)]
pub(crate) enum Person {
    /// The holder of `ACCESS_KEY`.
    Operator,
    Cloudflare {
        identity: Rc<Identity>,
        token: Secret,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Principal {
    Key,
    User(String),
    Token(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Permission {
    None,
    Read,
    Write,
}

/// What a person let one client do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Consent {
    /// By source. One that is missing has none.
    pub permissions: BTreeMap<String, Permission>,
    /// Those of the upstream token, after a sign-in with Cloudflare.
    pub cloudflare_scopes: Option<Vec<String>>,
    /// Whether the client asks for more access only when a tool's result tells it to.
    pub steps_up_in_results: bool,
}

impl std::fmt::Display for Principal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Key => formatter.write_str("key"),
            Self::User(id) => write!(formatter, "user:{id}"),
            Self::Token(id) => write!(formatter, "token:{id}"),
        }
    }
}

impl Permission {
    pub fn as_str(self) -> &'static str {
        ["none", "read", "write"][self as usize]
    }
}

impl Person {
    pub fn principal(&self) -> Principal {
        match self {
            Self::Operator => Principal::Key,
            Self::Cloudflare { identity, .. } => identity.principal.clone(),
        }
    }

    /// For people to read.
    pub fn label(&self) -> String {
        match self {
            Self::Operator => "the operator".into(),
            Self::Cloudflare { identity, .. } => identity.narrowest_pattern().into(),
        }
    }

    /// The most that the configuration lets them do. Consent can narrow it, and never widen it.
    pub fn ceiling(&self, source: &Source) -> Permission {
        let own = match self {
            Self::Cloudflare { identity, .. }
                if source.is_restricted() && !identity.is_in(&source.allow) =>
            {
                if identity.is_in(&source.allow_read) { Permission::Read } else { Permission::None }
            }
            _ => Permission::Write,
        };
        if source.rules.read_only { own.min(Permission::Read) } else { own }
    }
}

impl Caller {
    pub fn consented(&self, source: &Source) -> Permission {
        let consented = |consent: &Rc<Consent>| {
            consent.permissions.get(&source.name).copied().unwrap_or(Permission::None)
        };
        self.consent.as_ref().map_or(Permission::Write, consented)
    }

    pub fn visible<'m>(&self, manifest: &'m Manifest) -> impl Iterator<Item = &'m Source> {
        manifest.sources.iter().filter(|source| self.may_see(source))
    }

    /// A description can be private, so it is shown only to those who may read from its source.
    pub fn may_see(&self, source: &Source) -> bool {
        self.person.ceiling(source).min(self.consented(source)) > Permission::None
    }
}
