//! What `accountId` is.

use std::rc::Rc;

use super::Job;
use crate::access::{Account, Caller, Person, Refusal};
use crate::server::Scope;
use crate::upstream;

const MAX_ACCOUNTS_LISTED: usize = 20;

/// An error is thrown only if the program reads the name.
pub(super) async fn account_id(
    scope: Scope<'_>,
    caller: &Caller,
    job: &Job<'_>,
) -> Result<String, String> {
    if let Some(id) = &job.account_id {
        return Ok(id.clone());
    }
    let mut sources = scope.server.manifest.sources.iter().filter(|source| source.is_cloudflare());
    let usable =
        sources.clone().find(|source| upstream::bearer_for_reading(scope, caller, source).is_ok());
    let source = usable
        .or(sources.next())
        .ok_or("`accountId` is only for Cloudflare's API, which is no source here.")?;
    let credential = upstream::bearer_for_reading(scope, caller, source)?;
    let identity = match (&caller.person, credential) {
        (Person::Cloudflare { identity, .. }, _) if !source.has_secret() => Rc::clone(identity),
        // Finding the accounts of the operator's secret takes requests, which most programs can do without.
        (_, Some(secret)) if job.code.contains("accountId") => {
            let probed = scope.server.identities.of(scope, source, &secret).await;
            probed.map_err(|error| {
                format!(
                    "`accountId` is not known, as the source's secret cannot list its accounts. {}",
                    Refusal::from(error)
                )
            })?
        }
        _ => return only(&[]),
    };
    only(&identity.accounts)
}

fn only(accounts: &[Account]) -> Result<String, String> {
    let advice = "Pass `account_id` to the execute tool";
    match accounts {
        [account] => Ok(account.id.clone()),
        [] => {
            Err(format!("`accountId` is not known, as the credential lists no account. {advice}."))
        }
        _ => {
            let listed = accounts
                .iter()
                .take(MAX_ACCOUNTS_LISTED)
                .map(|Account { id, name }| format!("{id} ({name})"));
            let more = if accounts.len() > MAX_ACCOUNTS_LISTED {
                ", and more in GET /accounts"
            } else {
                ""
            };
            let listed = listed.collect::<Vec<_>>().join(", ");
            Err(format!(
                "`accountId` is ambiguous: the credential has {} accounts. {advice}: {listed}{more}.",
                accounts.len()
            ))
        }
    }
}
