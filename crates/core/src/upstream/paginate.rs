//! `<source>.paginate`: all of a list, or an error. Never a part that looks like the whole.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use codemode_wire::Encoding;

use super::journal::Entry;
use super::json::{Members, for_each_item, range_in};
use super::next_page::{Next, Page, Pager};
use super::reply::{Reply, Resolution};
use super::request::Outgoing;
use super::{Failure, Upstream};
use crate::body::{Held, ReadError};
use crate::room::Busy;

impl Upstream<'_> {
    pub(super) async fn paginate(
        &self,
        mut outgoing: Outgoing<'_>,
        entry: Option<Entry>,
    ) -> Result<Resolution, Failure> {
        let (traffic, limits) = (&self.scope.server.traffic, &self.scope.server.manifest.limits);
        let mut pager = Pager::start(&mut outgoing);
        let mut list = Held::collecting(traffic, limits.reply_bytes);
        let wanted = outgoing.limit.unwrap_or(usize::MAX);
        let mut collected = 0;
        let (hasher, mut seen) = (RandomState::new(), HashSet::new());

        while collected < wanted {
            let (url, headers) = (outgoing.url.clone(), outgoing.headers.clone());
            let reply = self.exchange(&mut outgoing, entry).await?;
            // A redirect applies to one page only.
            (outgoing.url, outgoing.headers) = (url, headers);
            let incomplete = |collected: usize, cause: &str| {
                Failure::of_request(
                    &outgoing,
                    &format!("cannot be listed in full, after {collected} items: {cause}"),
                )
            };
            let (items, beside) =
                items_of(&reply).map_err(|cause| incomplete(collected, &cause))?;
            let (mut count, mut last_item) = (0, "");
            for_each_item(items, |item| {
                count += 1;
                last_item = if count <= wanted - collected { item } else { last_item };
            });
            let is_repeat = count > 0 && !seen.insert(hasher.hash_one(items));
            let next =
                pager.next(&outgoing, &Page { reply: &reply, beside, count, last_item, is_repeat });

            if count > 0 && !is_repeat {
                let taken = &items[1..range_in(items.as_bytes(), last_item).end];
                for part in [if collected == 0 { "[" } else { "," }, taken] {
                    let appended = list
                        .append(self.scope.platform, self.allowance.deadline_ms, part.as_bytes())
                        .await;
                    appended.map_err(|error| match error {
                        ReadError::TooLarge => {
                            let limit = limits.reply_bytes;
                            incomplete(collected, &format!("the reply size limit of {limit} bytes (`reply_bytes`) is for the whole list. Filter it, or pass `limit`."))
                        }
                        _ => incomplete(collected, &Busy.to_string()),
                    })?;
                }
                collected += count.min(wanted - collected);
            }
            match (
                next,
                pager
                    .pages_left
                    .filter(|&left| left > self.calls_left() && outgoing.limit.is_none()),
            ) {
                _ if collected == wanted => {}
                (Ok(Next::Fetch(_)), Some(left)) => {
                    return Err(incomplete(
                        collected,
                        &format!("it has {left} more pages. {}", limits.out_of_calls()),
                    ));
                }
                (Ok(Next::Fetch(url)), None) => outgoing.url = url,
                (Ok(Next::Done), _) => break,
                (Ok(Next::Short { total }), _) => {
                    let path = outgoing.path().unwrap_or_default();
                    self.journal.borrow_mut().notice(format!("The list of {path} ended after {collected} items, although the API counts {total}."));
                    break;
                }
                (Err(cause), _) => {
                    return Err(incomplete(
                        collected,
                        &format!("{cause} Use `request` for each page."),
                    ));
                }
            }
        }
        list.close_array();
        Ok(Resolution::whole(Encoding::Json, list))
    }
}

/// The JSON of a page's array, and the members that stand beside it in the result.
fn items_of(reply: &Reply) -> Result<(&str, Members<'_>), String> {
    let json = reply.json();
    if json.starts_with('[') {
        return Ok((json, Members::default()));
    }
    // Cloudflare has `null` for some empty lists.
    if json == "null" || reply.encoding == Encoding::Null {
        return Ok(("[]", Members::default()));
    }
    let members = Members::of(json).unwrap_or_default();
    let is_list = |json: &&str| json.starts_with('[');
    let lists = members.0.iter().filter(|(name, _)| {
        !matches!(name.as_str(), "errors" | "messages" | "warnings")
            || members.raw("success").is_none()
    });
    let lists: Vec<_> = lists.map(|(_, value)| value.get()).filter(is_list).collect();
    // One thing that happens to hold an array, as a zone holds its name servers, is no list.
    let only = lists
        .first()
        .copied()
        .filter(|_| lists.len() == 1 && members.raw("id").or(members.raw("sid")).is_none());
    let usual = ["items", "data"].iter().filter_map(|name| members.get(name)).find(is_list);
    let cause =
        if lists.len() > 1 { "its result has several lists" } else { "its result is not a list" };
    Ok((usual.or(only).ok_or(format!("{cause}. Use `request`."))?, members))
}
