//! Working out how to ask for the next page, from the replies and from the description.

use std::collections::HashSet;

use codemode_catalog::graph::Value;
use http::header;
use url::Url;

use super::json::Members;
use super::query;
use super::reply::Reply;
use super::request::Outgoing;

/// Asked for when the description allows it, as a program has few requests to spend.
const LARGEST_PAGE: u32 = 500;
/// The members of a reply that say where it stands in the list.
const INFO_OBJECTS: [&str; 9] = [
    "result_info",
    "pagination",
    "paging",
    "response_metadata",
    "metadata",
    "meta",
    "links",
    "pages",
    "cursors",
];
/// Where a reply has its next cursor, and the parameters that may take it. Here and below, names
/// match in any case and with or without underscores.
const CURSORS: [(&str, &[&str]); 8] = [
    ("next_cursor", &["cursor", "next_cursor"]),
    ("cursor", &["cursor"]),
    ("after", &["cursor", "after"]),
    ("next_page_token", &["page_token", "next_page_token"]),
    ("next_continuation_token", &["continuation_token"]),
    ("continuation_token", &["continuation_token"]),
    ("next_token", &["next_token"]),
    ("continue", &["continue"]),
];
const LINKS: [&str; 5] = ["next", "next_page_uri", "next_page_url", "next_url", "next_link"];
/// These take the id of the last item.
const AFTER_ID_PARAMETERS: [&str; 2] = ["starting_after", "after"];
const PAGE_PARAMETERS: [&str; 2] = ["page", "page_no"];
const SIZE_PARAMETERS: [&str; 3] = ["per_page", "page_size", "limit"];
/// Signs of a scheme that is not followed here.
const OTHER_PARAMETERS: [&str; 6] =
    ["marker", "skip", "start_index", "start_after", "since_id", "max_id"];

fn is_same_name(a: &str, b: &str) -> bool {
    let letters =
        |name| str::bytes(name).filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase());
    letters(a).eq(letters(b))
}

pub(super) struct Page<'a> {
    pub reply: &'a Reply,
    /// What stands beside the items, when the result is an object.
    pub beside: Members<'a>,
    pub count: usize,
    pub last_item: &'a str,
    /// Whether an earlier page had the very same items.
    pub is_repeat: bool,
}

impl<'a> Page<'a> {
    /// All that the reply says about its place in the list, under this module's names.
    fn info(&self) -> Members<'a> {
        let envelope = self.reply.envelope.iter().map(|(name, value)| (name.clone(), &**value));
        let mut found: Vec<_> = self.beside.0.iter().cloned().chain(envelope).collect();
        let mut next = 0;
        while let Some((name, value)) = found.get(next).filter(|_| next < 200) {
            let inner = Members::of(value.get())
                .filter(|_| INFO_OBJECTS.iter().any(|known| is_same_name(name, known)));
            found.extend(inner.unwrap_or_default().0);
            next += 1;
        }
        let others =
            ["has_more", "is_truncated", "total_count", "total_pages", "per_page", "next_page"];
        for (name, _) in &mut found {
            let mut known = CURSORS.iter().map(|(field, _)| field).chain(&LINKS).chain(&others);
            known
                .find(|known| is_same_name(name, known))
                .into_iter()
                .for_each(|known| *name = (*known).to_owned());
        }
        Members(found)
    }

    fn link(&self, info: &Members<'_>) -> Option<String> {
        let headers =
            self.reply.headers.get_all(header::LINK).iter().filter_map(|value| value.to_str().ok());
        let in_header = headers.flat_map(|value| value.split('<')).find_map(|link| {
            let (url, parameters) = link.split_once('>')?;
            let relations = parameters.split(';').filter_map(|parameter| {
                parameter.trim().strip_prefix("rel")?.trim().strip_prefix('=')
            });
            relations
                .flat_map(|list| list.split(['"', ' ', ',']))
                .any(|relation| relation.eq_ignore_ascii_case("next"))
                .then(|| url.to_owned())
        });
        let is_url = |text: &String| text.starts_with(['/', '?']) || text.starts_with("http");
        in_header.or_else(|| LINKS.iter().filter_map(|name| info.text(name)).find(is_url))
    }
}

pub(super) enum Next {
    Done,
    /// Done, although the API's total is higher.
    Short {
        total: usize,
    },
    Fetch(Url),
}

pub(super) struct Pager {
    /// The query parameters that the description or the program names.
    parameters: Vec<String>,
    page_parameter: Option<String>,
    page: usize,
    offset: usize,
    /// Whether the program asked for the whole list, so that a total can be reached.
    is_whole: bool,
    cursors: HashSet<String>,
    /// How many pages are still to come, if the API says.
    pub pages_left: Option<usize>,
}

impl Pager {
    pub fn start(outgoing: &mut Outgoing<'_>) -> Self {
        let operation = outgoing.operation();
        let described =
            || operation.into_iter().flat_map(|operation| operation.parameters("query"));
        let given: Vec<_> = outgoing.url.query_pairs().map(|(name, _)| name.into_owned()).collect();
        let number = |name: &str| query::get(&outgoing.url, name)?.parse().ok();
        let bound = |parameter: Option<Value<'_>>, keyword| {
            parameter?.at("schema").at(keyword).as_integer()
        };
        let is_size = |name: &str| SIZE_PARAMETERS.iter().any(|size| is_same_name(name, size));

        let mut pager = Self {
            parameters: described()
                .map(|parameter| parameter.text("name").to_owned())
                .chain(given.clone())
                .collect(),
            page_parameter: None,
            page: 1,
            offset: number("offset").unwrap_or(0),
            is_whole: given.iter().all(|name| is_size(name)),
            cursors: HashSet::new(),
            pages_left: None,
        };
        // A route that the description lacks has only the program's own words to go by.
        let sized =
            pager.takes(&["per_page"]).filter(|_| operation.is_none()).map(|_| "page".to_owned());
        pager.page_parameter = pager.takes(&PAGE_PARAMETERS).or(sized);
        let page = pager.page_parameter.as_deref();
        let first_page =
            bound(described().find(|parameter| Some(parameter.text("name")) == page), "default");
        pager.page = page.and_then(number).or(first_page.map(|page| page as usize)).unwrap_or(1);

        // Another page size would change what a page number means.
        let is_free = !given.iter().any(|name| is_size(name) || Some(name.as_str()) == page);
        // To some APIs `limit` is a cap on the whole, and no page size.
        let size = described().find(|parameter| {
            is_free && is_size(parameter.text("name")) && parameter.text("name") != "limit"
        });
        if let Some((size, most)) = size.zip(bound(size, "maximum")) {
            let needed =
                outgoing.limit.map_or(u32::MAX, |limit| limit.try_into().unwrap_or(u32::MAX));
            let count =
                needed.min(LARGEST_PAGE).max(bound(Some(size), "minimum").unwrap_or(1)).min(most);
            let name = size.text("name").to_owned();
            query::set(&mut outgoing.url, &name, &count.to_string());
        }
        pager
    }

    /// The route's own spelling of the first of `names` that it takes.
    fn takes(&self, names: &[&str]) -> Option<String> {
        names
            .iter()
            .find_map(|name| self.parameters.iter().find(|own| is_same_name(own, name)))
            .cloned()
    }

    /// An error says why there may be more that cannot be fetched.
    pub fn next(&mut self, outgoing: &Outgoing<'_>, page: &Page<'_>) -> Result<Next, &'static str> {
        let info = page.info();
        self.offset += if page.is_repeat { 0 } else { page.count };
        let has_more =
            ["has_more", "is_truncated", "truncated"].iter().find_map(|name| info.flag(name));
        let total = ["total_count", "total"].iter().find_map(|name| info.count(name));
        let falls_short = total.is_some_and(|total| self.offset < total);
        let done = match total {
            Some(total) if falls_short && self.is_whole => Next::Short { total },
            _ => Next::Done,
        };
        let with = |name: &str, value: &str| {
            let mut url = outgoing.url.clone();
            query::set(&mut url, name, value);
            url
        };
        if has_more == Some(false) {
            return Ok(done);
        }

        let cursor = CURSORS.iter().find_map(|(field, names)| {
            let cursor = info.text(field).filter(|cursor| !cursor.is_empty())?;
            Some(with(&self.takes(names).unwrap_or_else(|| names[0].into()), &cursor))
        });
        let link = || page.link(&info).map(|link| linked_url(outgoing, &link)).transpose();
        let after_last = || {
            let id = info
                .text("last_id")
                .or_else(|| Members::of(page.last_item)?.text("id"))
                .filter(|_| has_more == Some(true))?;
            // Stripe's searches have a cursor of their own, which they call a page.
            let searched = info.text("next_page").zip(self.page_parameter.clone());
            searched
                .map(|(cursor, name)| with(&name, &cursor))
                .or_else(|| Some(with(&self.takes(&AFTER_ID_PARAMETERS)?, &id)))
        };
        if let Some(url) = cursor.map_or_else(link, |url| Ok(Some(url)))?.or_else(after_last) {
            let is_new = self.cursors.insert(url.to_string()) && !page.is_repeat;
            return if is_new { Ok(Next::Fetch(url)) } else { Err("the API repeats its cursor.") };
        }

        let promises_more = has_more == Some(true)
            || LINKS.iter().any(|name| info.text(name).is_some_and(|text| !text.is_empty()));
        // A link or a cursor that is there, and empty, marks the last page.
        let is_marked_last = CURSORS
            .iter()
            .map(|(field, _)| field)
            .chain(&LINKS)
            .any(|name| info.raw(name).is_some());
        let pages =
            info.count("total_pages").or_else(|| info.count("pages")).filter(|&pages| pages > 0);
        self.pages_left = pages.map(|pages| pages.saturating_sub(self.page));
        if !self.cursors.is_empty() {
            return if has_more == Some(true) {
                Err("the API says that there is more, and gives no cursor.")
            } else {
                Ok(done)
            };
        }
        if (page.count == 0 || is_marked_last && !falls_short)
            && !promises_more
            && self.pages_left.is_none_or(|left| left == 0)
        {
            return Ok(done);
        }
        let is_full = info.count("per_page").is_some_and(|size| page.count >= size);
        if page.is_repeat {
            let may_have_more = promises_more || falls_short || is_full && total.is_none();
            return if may_have_more {
                Err("the API sends the same page whichever is asked for.")
            } else {
                Ok(done)
            };
        }

        let numbers_pages = pages.or_else(|| info.count("page")).map(|_| "page".to_owned());
        if let Some(name) = self.page_parameter.clone().or(numbers_pages) {
            // Some routes give the page's own length as the total, so a full page proves nothing.
            let is_last = self
                .pages_left
                .map_or(total.is_some() && !falls_short && !is_full, |left| left == 0);
            self.page += 1;
            return Ok(if is_last && !promises_more {
                done
            } else {
                Next::Fetch(with(&name, &self.page.to_string()))
            });
        }
        if let Some(name) = self.takes(&["offset"]) {
            return Ok(if total.is_some() && !falls_short {
                done
            } else {
                Next::Fetch(with(&name, &self.offset.to_string()))
            });
        }
        let takes_cursor = CURSORS.iter().any(|(_, names)| self.takes(names).is_some());
        let is_unclear = total.is_none()
            && self
                .takes(&OTHER_PARAMETERS)
                .or_else(|| self.takes(&AFTER_ID_PARAMETERS[..1]))
                .is_some();
        // An unknown member that holds a token may be the cursor under a name that is not known here.
        let has_stray_cursor = takes_cursor
            && info.0.iter().any(|(name, _)| {
                ["next", "cursor", "token"].iter().any(|hint| name.to_lowercase().contains(hint))
                    && info.text(name).is_some_and(|text| !text.is_empty())
            });
        if promises_more || falls_short && self.is_whole || is_unclear || has_stray_cursor {
            return Err("it pages in a way that `paginate` does not know.");
        }
        Ok(Next::Done)
    }
}

/// An API behind a proxy names its own host in a link, so a link to the same route gives only its query.
fn linked_url(outgoing: &Outgoing<'_>, link: &str) -> Result<Url, &'static str> {
    let elsewhere = "its next page is outside the source's base URL.";
    let link = outgoing.url.join(link).map_err(|_| elsewhere)?;
    if outgoing.source.path_within(&link).is_some() {
        return Ok(link);
    }
    let mut url = outgoing.url.clone();
    url.set_query(link.query());
    outgoing.path().is_some_and(|path| link.path().ends_with(path)).then_some(url).ok_or(elsewhere)
}
