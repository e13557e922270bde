//! What a person signs in for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{connect, grants, tour};
use crate::access::Permission;
use crate::oauth::authority::Visit;
use crate::oauth::authorize::Authorization;
use crate::oauth::error::Result;
use crate::oauth::grant::Standing;
use crate::web::Response;

/// What they have agreed to on the consent page.
#[derive(Serialize, Deserialize)]
pub(super) struct Approval {
    pub authorization: Authorization,
    pub chosen: BTreeMap<String, Permission>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Errand {
    SeeGrants,
    /// With the sources at which they want to connect their accounts first.
    Approve(Box<Approval>, Vec<String>),
    Connect(connect::Link),
}

impl Errand {
    pub async fn run(self, visit: &Visit<'_>, standing: Standing) -> Result<Response> {
        match self {
            Self::SeeGrants => grants::start_session(visit, standing),
            Self::Approve(approval, sources) => {
                tour::before_approving(visit, standing, *approval, sources).await
            }
            Self::Connect(link) => link.follow(visit, standing).await,
        }
    }
}
