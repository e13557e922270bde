//! The record of a program's writes, which survives whatever happens to the program.

use http::{Method, StatusCode};

use super::failure;
use super::json::{Members, for_each_item};
use super::reply::Reply;
use super::request::Outgoing;
use crate::oauth::OAuthScope;

const MAX_PATH_BYTES: usize = 300;
const MAX_IDS: usize = 20;
const MAX_ID_BYTES: usize = 80;
const MAX_NOTICES: usize = 5;
const MAX_REASON_BYTES: usize = 120;
const NAME_KEYS: [&str; 5] = ["name", "title", "hostname", "email", "description"];
const ID_NAMES: [&str; 6] = ["id", "uuid", "uid", "sid", "operation_id", "queue_id"];

#[derive(Clone, Copy)]
pub(super) struct Entry(usize);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    NotSent,
    /// Sent, with no answer.
    Unknown,
    Done(StatusCode),
    Refused(StatusCode),
    /// The server failed, perhaps after it had done the work.
    Doubtful(StatusCode),
    /// A tool ran and reported an error.
    Failed,
    /// It has turned out to be no write.
    Withdrawn,
}

impl Fate {
    pub fn of_status(status: StatusCode) -> Self {
        match status.as_u16() {
            200..300 | 303 => Self::Done(status),
            300..=302 | 500.. => Self::Doubtful(status),
            _ => Self::Refused(status),
        }
    }
}

struct Write {
    request: String,
    method: Option<Method>,
    fate: Fate,
    /// What its body calls the thing, which tells several POSTs to one path apart.
    name: String,
    ids: Vec<String>,
    /// The API's words, if it failed.
    reason: String,
    is_open: bool,
}

impl Write {
    fn has_gone_out(&self) -> bool {
        !matches!(self.fate, Fate::NotSent | Fate::Refused(_) | Fate::Withdrawn)
    }
}

#[derive(Default)]
pub(crate) struct Journal {
    writes: Vec<Write>,
    notices: Vec<String>,
    /// The scopes for want of which requests were refused.
    missing: Vec<OAuthScope>,
}

impl Journal {
    pub(super) fn open_request(&mut self, outgoing: &Outgoing<'_>, names_source: bool) -> Entry {
        let source =
            if names_source { format!("{}: ", outgoing.source.name) } else { String::new() };
        let query = outgoing.url.query().map(|query| format!("?{query}")).unwrap_or_default();
        let request =
            format!("{source}{} {}{query}", outgoing.method, outgoing.path().unwrap_or_default());
        let body = if outgoing.method == Method::POST { &outgoing.body.bytes[..] } else { &[] };
        self.open(request, Some(outgoing.method.clone()), body)
    }

    /// A tool has no method. `body` may name what is created.
    pub(super) fn open(
        &mut self,
        mut request: String,
        method: Option<Method>,
        body: &[u8],
    ) -> Entry {
        request.truncate(request.floor_char_boundary(MAX_PATH_BYTES));
        let body = str::from_utf8(body).ok().and_then(Members::of);
        let name = body.and_then(|body| NAME_KEYS.iter().find_map(|key| body.text(key)));
        let name = name
            .map(|name| format!(" {:?}", &name[..name.floor_char_boundary(MAX_ID_BYTES)]))
            .unwrap_or_default();
        self.writes.push(Write {
            request,
            method,
            fate: Fate::NotSent,
            name,
            ids: Vec::new(),
            reason: String::new(),
            is_open: true,
        });
        Entry(self.writes.len() - 1)
    }

    /// The GET that follows a 303 has another method, and says nothing about the write.
    pub(super) fn record(&mut self, entry: Option<Entry>, method: Option<&Method>, fate: Fate) {
        if let Some(write) = entry
            .map(|Entry(index)| &mut self.writes[index])
            .filter(|write| write.method.as_ref() == method)
        {
            write.fate = fate;
        }
    }

    pub(super) fn answered(&mut self, entry: Option<Entry>, reply: &Reply) {
        let Some(write) = entry.map(|Entry(index)| &mut self.writes[index]) else { return };
        if reply.succeeded {
            collect_ids(reply.json(), 2, &mut write.ids);
            return;
        }
        if write.fate == Fate::Done(reply.status) {
            write.fate = Fate::Refused(reply.status);
        }
        write.reason = failure::details(reply).0;
        write.reason.truncate(write.reason.floor_char_boundary(MAX_REASON_BYTES));
    }

    /// `outcome` is the result's JSON, or the tool's words for its error.
    pub(super) fn tool_answered(&mut self, entry: Option<Entry>, outcome: Result<&str, &str>) {
        let Some(write) = entry.map(|Entry(index)| &mut self.writes[index]) else { return };
        match outcome {
            Ok(json) => {
                write.fate = Fate::Done(StatusCode::OK);
                collect_ids(json, 2, &mut write.ids);
            }
            Err(words) => {
                let words = &words[..words.floor_char_boundary(MAX_REASON_BYTES)];
                (write.fate, write.reason) =
                    (Fate::Failed, format!(": {}", failure::shortened(words.as_bytes())));
            }
        }
    }

    pub(super) fn withdraw(&mut self, entry: Option<Entry>) {
        self.record(entry, None, Fate::Withdrawn);
        self.close(entry);
    }

    pub(super) fn close(&mut self, entry: Option<Entry>) {
        entry.into_iter().for_each(|Entry(index)| self.writes[index].is_open = false);
    }

    pub(super) fn has_open_writes(&self, counting_unsent: bool) -> bool {
        self.writes.iter().any(|write| write.is_open && (counting_unsent || write.has_gone_out()))
    }

    pub(super) fn notice(&mut self, notice: String) {
        if self.notices.len() < MAX_NOTICES && !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    pub(super) fn needs(&mut self, scope: Option<OAuthScope>) {
        self.missing.extend(scope.filter(|scope| !self.missing.contains(scope)));
    }

    /// Nothing once a write has gone out, because a client that steps up runs the program again.
    pub fn step_up(&self) -> Vec<OAuthScope> {
        if self.writes.iter().any(Write::has_gone_out) { Vec::new() } else { self.missing.clone() }
    }

    pub fn notices(&self) -> Vec<String> {
        self.notices.clone()
    }

    /// Empty if the program asked for none.
    pub fn writes(&self) -> String {
        let headings = [
            "Completed writes:",
            "Writes whose outcome is unknown. Check before you repeat them:",
            "Writes that the API refused:",
            "Writes that were not sent:",
            "Tools that failed, perhaps after part of their work:",
        ];
        let mut groups = headings.map(|heading| vec![heading.to_owned()]);
        for Write { request, method, fate, name, ids, reason, .. } in &self.writes {
            let (group, status) = match fate {
                Fate::Done(status) => (0, Some(status)),
                Fate::Unknown => (1, None),
                Fate::Doubtful(status) => (1, Some(status)),
                Fate::Refused(status) => (2, Some(status)),
                Fate::NotSent => (3, None),
                Fate::Failed => (4, None),
                Fate::Withdrawn => continue,
            };
            let status = status.filter(|status| method.is_some() || !status.is_success());
            let status = status.map(|status| format!(" → {}", status.as_u16())).unwrap_or_default();
            // One that is in the path already would only repeat it.
            let mut ids: Vec<_> = ids
                .iter()
                .filter(|id| !request.ends_with(&format!("/{id}")))
                .map(String::as_str)
                .collect();
            ids.get_mut(MAX_IDS).into_iter().for_each(|last| *last = "and more");
            let ids =
                if ids.is_empty() { String::new() } else { format!(", id {}", ids.join(", ")) };
            groups[group].push(format!("- {request}{name}{status}{ids}{reason}"));
        }
        let groups: Vec<_> =
            groups.iter().filter(|lines| lines.len() > 1).map(|lines| lines.join("\n")).collect();
        groups.join("\n")
    }
}

/// A result's own id, or else those of what it lists, as a batch's reply does.
fn collect_ids(json: &str, depth: usize, ids: &mut Vec<String>) {
    if ids.len() > MAX_IDS {
        return;
    }
    if let Some(members) = Members::of(json) {
        if let Some(id) = ID_NAMES.iter().find_map(|name| members.text(name)) {
            ids.push(id[..id.floor_char_boundary(MAX_ID_BYTES)].escape_debug().to_string());
        } else if depth > 0 {
            members.0.iter().for_each(|(_, member)| collect_ids(member.get(), depth - 1, ids));
        }
    } else if depth > 0 {
        for_each_item(json, |item| collect_ids(item, depth - 1, ids));
    }
}
