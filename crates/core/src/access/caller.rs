//! An admitted caller, and what each source lets them do.

use std::rc::Rc;

use super::Secret;
use super::identity::Identity;
use crate::config::{Auth, Source};

pub(crate) enum Caller {
    /// The holder of `ACCESS_KEY`.
    Operator,
    Cloudflare {
        identity: Rc<Identity>,
        token: Secret,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Principal {
    Key,
    User(String),
    Token(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Permission {
    None,
    Read,
    Write,
}

impl Caller {
    pub fn principal(&self) -> Principal {
        match self {
            Self::Operator => Principal::Key,
            Self::Cloudflare { identity, .. } => identity.principal.clone(),
        }
    }

    pub fn permission(&self, source: &Source) -> Permission {
        match (self, &source.auth) {
            (Self::Operator, Some(Auth::Caller)) => Permission::None,
            (Self::Cloudflare { identity, .. }, Some(Auth::Bearer(_)))
                if !identity.is_in(&source.allow) =>
            {
                if identity.is_in(&source.allow_read) {
                    Permission::Read
                } else {
                    Permission::None
                }
            }
            _ => Permission::Write,
        }
    }

    /// A description can be private, so it is shown only to the operator and to its source's users.
    pub fn may_see(&self, source: &Source) -> bool {
        matches!(self, Self::Operator) || self.permission(source) > Permission::None
    }
}
