//! `<source>.paginate`: all of a list, or an error. Never a part that looks like the whole.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use codemode_wire::Encoding;

use super::journal::Entry;
use super::json::{Members, for_each_item, range_in};
use super::next_page::{Next, Page, Pager};
use super::reply::{Reply, Resolution};
use super::request::Outgoing;
use super::{CallError, Failure, Upstream, query};
use crate::body::{Held, ReadError};
use crate::room::Busy;

impl Upstream<'_> {
    pub(super) async fn paginate(
        &self,
        mut outgoing: Outgoing<'_>,
        entry: Option<Entry>,
    ) -> Result<Resolution, CallError> {
        let server = self.scope.server;
        let byte_limit = server.manifest.limits.reply_bytes;
        let mut pager = Pager::start(&mut outgoing);
        let mut list = Held::collecting(&server.traffic, byte_limit);
        let mut wanted = outgoing.limit.unwrap_or(usize::MAX);
        let mut collected = 0;
        let (hasher, mut seen) = (RandomState::new(), HashSet::new());

        while wanted > 0 {
            let (url, headers) = (outgoing.url.clone(), outgoing.headers.clone());
            let reply = self.exchange(&mut outgoing, entry).await?;
            // A redirect applies to one page only.
            (outgoing.url, outgoing.headers) = (url, headers);
            let incomplete = |cause: &str| {
                Failure::of_request(
                    &outgoing,
                    &format!("cannot be listed in full, after {collected} items: {cause}"),
                )
            };
            let (items, beside) = items_of(&reply)
                .ok_or_else(|| incomplete("its result is not a list. Use `request`."))?;
            let (mut count, mut taken_end) = (0, 1);
            for_each_item(items, |item| {
                count += 1;
                taken_end =
                    if count <= wanted { range_in(items.as_bytes(), item).end } else { taken_end };
            });
            let is_repeat = count > 0 && !seen.insert(hasher.hash_one(items));
            let next = pager.next(&Page { reply: &reply, beside, count, is_repeat });

            if count > 0 && !is_repeat {
                for part in [if collected == 0 { "[" } else { "," }, &items[1..taken_end]] {
                    list.append(self.scope.platform, self.deadline_ms, part.as_bytes()).await.map_err(|error| match error {
                        ReadError::TooLarge => incomplete(&format!(
                            "the reply size limit of {byte_limit} bytes (`reply_bytes`) is for the whole list. Filter it, or pass `limit`."
                        )),
                        _ => incomplete(&Busy.to_string()),
                    })?;
                }
                collected += count.min(wanted);
                wanted -= count.min(wanted);
            }
            match next {
                _ if wanted == 0 => {}
                Ok(Next::Done) => break,
                Ok(Next::Set(name, value)) => query::set(&mut outgoing.url, name, &value),
                Err(cause) => {
                    let what_happened = format!(
                        "cannot be listed in full, after {collected} items: {cause} Use `request` for each page."
                    );
                    return Err(Failure::of_request(&outgoing, &what_happened).into());
                }
            }
        }
        list.bytes.reserve_exact(2);
        list.bytes.extend_from_slice(if collected == 0 { b"[]" } else { b"]" });
        Ok(Resolution {
            fields: None,
            encoding: Encoding::Json,
            range: 0..list.bytes.len(),
            body: list,
        })
    }
}

/// The JSON of a page's array, and the members that stand beside it in the result.
fn items_of(reply: &Reply) -> Option<(&str, Members<'_>)> {
    let json = reply.json();
    if json.starts_with('[') {
        return Some((json, Members::default()));
    }
    // Cloudflare has `null` for some empty lists.
    if json == "null" || reply.encoding == Encoding::Null {
        return Some(("[]", Members::default()));
    }
    let members = Members::of(json)?;
    let is_list = |json: &&str| json.starts_with('[');
    let lists = members.0.iter().filter(|(name, _)| name != "errors" && name != "messages");
    let lists: Vec<_> = lists.map(|(_, value)| value.get()).filter(is_list).collect();
    // One thing that happens to hold an array, as a zone holds its name servers, is no list.
    let only = lists.first().copied().filter(|_| lists.len() == 1 && members.raw("id").is_none());
    Some((members.get("items").filter(is_list).or(only)?, members))
}
