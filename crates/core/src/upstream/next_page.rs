//! Working out how to ask for the next page, from the replies and from the description.

use std::collections::HashSet;

use codemode_catalog::graph::Value;
use http::header;

use super::json::Members;
use super::query;
use super::reply::Reply;
use super::request::Outgoing;

/// Asked for when the description allows it, as a program has few requests to spend.
const LARGEST_PAGE: u32 = 500;
/// Where a reply has its next cursor, and the parameter that takes it.
const CURSORS: [(&str, &str); 5] = [
    ("cursor", "cursor"),
    ("next_cursor", "cursor"),
    ("next_page_token", "page_token"),
    ("continuation_token", "continuation_token"),
    ("next_continuation_token", "continuation_token"),
];
const PAGE_PARAMETERS: [&str; 2] = ["page", "page_no"];
/// Signs of a scheme that is not followed here.
const OTHER_PARAMETERS: [&str; 10] = [
    "starting_after",
    "after",
    "continue",
    "marker",
    "skip",
    "startIndex",
    "pageToken",
    "PageToken",
    "next_token",
    "nextToken",
];

pub(super) struct Page<'a> {
    pub reply: &'a Reply,
    /// What stands beside the items, when the result is an object.
    pub beside: Members<'a>,
    pub count: usize,
    /// Whether an earlier page had the very same items.
    pub is_repeat: bool,
}

pub(super) enum Next {
    Done,
    Set(&'static str, String),
}

pub(super) struct Pager {
    /// The parameter that numbers pages, if the description or the program names one.
    page_parameter: Option<&'static str>,
    takes_offset: bool,
    takes_other: bool,
    page: usize,
    offset: usize,
    /// Whether the program started at the list's beginning, so that a total can be reached.
    from_start: bool,
    cursors: HashSet<String>,
}

impl Pager {
    pub fn start(outgoing: &mut Outgoing<'_>) -> Self {
        let operation = outgoing.operation();
        let described = |name: &str| {
            operation?.parameters("query").find(|parameter| parameter.text("name") == name)
        };
        let given = |name: &str| query::get(&outgoing.url, name);
        let takes = |name: &&str| described(name).is_some() || given(name).is_some();
        let bound = |parameter: Option<Value<'_>>, keyword| {
            parameter?.at("schema").at(keyword).as_integer()
        };

        // A route that the description lacks has only the program's own words to go by.
        let sized = given("per_page").filter(|_| operation.is_none()).map(|_| "page");
        let page_parameter = PAGE_PARAMETERS.into_iter().find(takes).or(sized);
        let first_page = bound(page_parameter.and_then(described), "default").unwrap_or(1) as usize;
        let page =
            page_parameter.and_then(given).and_then(|page| page.parse().ok()).unwrap_or(first_page);
        let offset = given("offset").and_then(|offset| offset.parse().ok()).unwrap_or(0);
        let pager = Self {
            page_parameter,
            takes_offset: takes(&"offset"),
            takes_other: OTHER_PARAMETERS.iter().any(takes),
            page,
            offset,
            from_start: page == first_page && CURSORS.iter().all(|(_, name)| given(name).is_none()),
            cursors: HashSet::new(),
        };

        // Another page size would change what a page number means.
        let size =
            described("per_page").filter(|_| given("per_page").is_none() && pager.from_start);
        if let Some(most) = bound(size, "maximum") {
            let needed =
                outgoing.limit.map_or(u32::MAX, |limit| limit.try_into().unwrap_or(u32::MAX));
            let size = needed.min(LARGEST_PAGE).max(bound(size, "minimum").unwrap_or(1)).min(most);
            query::set(&mut outgoing.url, "per_page", &size.to_string());
        }
        pager
    }

    /// An error says why there may be more that cannot be fetched.
    pub fn next(&mut self, page: &Page<'_>) -> Result<Next, &'static str> {
        let envelope =
            ["result_info", "pagination"].iter().find_map(|name| page.reply.envelope.get(*name));
        let nested = envelope.and_then(|info| Members::of(info.get()));
        let nested = nested.or_else(|| {
            ["result_info", "pagination"].iter().find_map(|name| page.beside.object(name))
        });
        let info = nested.as_ref().unwrap_or(&page.beside);
        self.offset += if page.is_repeat { 0 } else { page.count };
        let has_more =
            ["has_more", "is_truncated", "truncated"].iter().find_map(|name| info.flag(name));
        let total = ["total_count", "total"]
            .iter()
            .find_map(|name| info.count(name))
            .filter(|_| self.from_start);
        let falls_short = total.is_some_and(|total| self.offset < total);
        let is_full = info.count("per_page").is_some_and(|size| page.count >= size);

        if has_more == Some(false) {
            return Ok(Next::Done);
        }
        let after =
            info.object("cursors").and_then(|cursors| Some(("cursor", cursors.text("after")?)));
        let cursors = CURSORS.iter().filter_map(|&(field, name)| Some((name, info.text(field)?)));
        if let Some((name, cursor)) = cursors.chain(after).find(|(_, cursor)| !cursor.is_empty()) {
            let is_new = self.cursors.insert(cursor.clone()) && !page.is_repeat;
            return if is_new {
                Ok(Next::Set(name, cursor))
            } else {
                Err("the API repeats its cursor.")
            };
        }
        let promises_more = has_more == Some(true) || has_next_link(page, info);
        if !self.cursors.is_empty()
            || page.count == 0
                && !promises_more
                && info.count("total_pages").is_none_or(|pages| self.page >= pages)
        {
            return if has_more == Some(true) {
                Err("the API says that there is more, and gives no cursor.")
            } else {
                Ok(Next::Done)
            };
        }
        if page.is_repeat {
            let may_have_more = promises_more || falls_short || is_full && total.is_none();
            return if may_have_more {
                Err("the API sends the same page whichever is asked for.")
            } else {
                Ok(Next::Done)
            };
        }

        let numbers_pages = ["page", "total_pages"].iter().any(|name| info.count(name).is_some());
        if let Some(name) = self.page_parameter.or(numbers_pages.then_some("page")) {
            let is_last = match info.count("total_pages") {
                Some(pages) if pages > 0 => self.page >= pages,
                // Some routes give the page's own length as the total, so a full page proves nothing.
                _ => total.is_some() && !falls_short && !is_full,
            };
            self.page += 1;
            return Ok(if is_last && !promises_more {
                Next::Done
            } else {
                Next::Set(name, self.page.to_string())
            });
        }
        if self.takes_offset {
            return Ok(if total.is_some() && !falls_short {
                Next::Done
            } else {
                Next::Set("offset", self.offset.to_string())
            });
        }
        if promises_more || falls_short || self.takes_other && total.is_none() {
            return Err("it pages in a way that `paginate` does not know.");
        }
        Ok(Next::Done)
    }
}

fn has_next_link(page: &Page<'_>, info: &Members<'_>) -> bool {
    let links =
        page.reply.headers.get_all(header::LINK).iter().filter_map(|link| link.to_str().ok());
    let mut texts = ["next", "next_page", "next_page_uri", "next_url"]
        .iter()
        .filter_map(|name| info.text(name));
    links.into_iter().any(|link| link.replace('"', "").contains("rel=next"))
        || texts.any(|text| !text.is_empty())
}
