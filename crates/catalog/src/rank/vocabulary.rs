//! General English, as people use it of any API. Nothing here is about one API's routes.

pub(super) fn is_stop_word(word: &str) -> bool {
    matches!(
        word,
        "a" | "an"
            | "the"
            | "of"
            | "for"
            | "to"
            | "in"
            | "on"
            | "at"
            | "by"
            | "from"
            | "with"
            | "into"
            | "and"
            | "or"
            | "is"
            | "are"
            | "be"
            | "was"
            | "were"
            | "it"
            | "its"
            | "this"
            | "that"
            | "these"
            | "those"
            | "i"
            | "my"
            | "our"
            | "we"
            | "you"
            | "your"
            | "do"
            | "does"
            | "can"
            | "will"
            | "as"
            | "s"
            | "please"
            | "want"
            | "need"
            | "some"
            | "so"
            | "has"
            | "have"
            | "if"
            | "up"
            | "out"
            | "about"
            | "there"
            | "their"
            | "via"
    )
}

/// What a verb asks to be done, which suggests a method.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Intent {
    List,
    Read,
    Create,
    Change,
    /// To bring something about, whether that is a creation or a change.
    Act,
    /// To take something back, whether by deleting it or by an action of its own.
    Undo,
    Delete,
}

impl Intent {
    pub fn of_verb(word: &str) -> Option<Self> {
        Some(match word {
            "list" | "enumerate" | "browse" | "which" | "all" => Self::List,
            "get" | "show" | "read" | "fetch" | "view" | "see" | "retrieve" | "find" | "look"
            | "lookup" | "check" | "inspect" | "describe" | "download" | "display" | "what"
            | "who" | "why" | "when" | "where" | "many" | "much" => Self::Read,
            "create" | "add" | "new" | "make" | "register" | "provision" | "generate" | "issue"
            | "open" | "insert" | "submit" | "post" | "order" | "request" | "invite" => {
                Self::Create
            }
            "update" | "edit" | "change" | "modify" | "patch" | "rename" | "replace" | "adjust"
            | "overwrite" | "alter" | "increase" | "decrease" | "raise" | "lower" | "upgrade"
            | "downgrade" => Self::Change,
            "set" | "put" | "enable" | "disable" | "turn" | "toggle" | "switch" | "configure"
            | "setup" | "write" | "upload" | "store" | "save" | "deploy" | "publish" | "attach"
            | "assign" | "run" | "execute" | "start" | "trigger" | "send" | "pause" | "resume"
            | "block" | "allow" | "ban" | "force" | "rotate" | "roll" | "move" | "activate"
            | "deactivate" | "connect" | "grant" | "reset" | "retry" | "restore" | "import"
            | "protect" => Self::Act,
            "purge" | "clear" | "flush" | "wipe" | "cancel" | "revoke" | "stop" | "abort"
            | "terminate" | "disconnect" | "leave" => Self::Undo,
            "delete" | "remove" | "destroy" | "drop" | "erase" | "detach" | "unregister"
            | "discard" | "uninstall" | "kick" => Self::Delete,
            _ => return None,
        })
    }

    /// The words that summaries use for it.
    pub fn usual_verbs(self) -> &'static [&'static str] {
        match self {
            Self::List => &["list"],
            Self::Read => &["get", "list", "details", "retrieve", "read"],
            Self::Create => &["create", "add"],
            Self::Change => &["update", "edit", "patch", "change"],
            Self::Act => &["update", "create", "edit", "set", "patch", "put"],
            Self::Undo | Self::Delete => &["delete", "remove"],
        }
    }

    /// Whether a verb says no more than this intent does, as "add" and unlike "invite".
    pub fn is_plain(self, verb: &str) -> bool {
        self.usual_verbs().contains(&verb)
            || matches!(self, Self::List | Self::Read | Self::Delete) && verb != "download"
            || matches!(
                verb,
                "new"
                    | "make"
                    | "turn"
                    | "configure"
                    | "setup"
                    | "modify"
                    | "enable"
                    | "disable"
                    | "run"
            )
    }

    /// How well a method suits it, from 0 to 1.
    pub fn suits(self, method: &str, ends_in_parameter: bool) -> f32 {
        match (self, method) {
            (Self::List, "get") if ends_in_parameter => 0.6,
            (Self::List | Self::Read, "get") | (Self::Create, "post") => 1.0,
            (Self::Change | Self::Act, "put" | "patch") | (Self::Act, "post") => 1.0,
            (Self::Undo | Self::Delete, "delete") => 1.0,
            (Self::Undo, "post") => 0.9,
            (Self::Undo, "put" | "patch") => 0.5,
            (Self::Create, "put") => 0.7,
            (Self::Change, "post") | (Self::Act, "delete") => 0.5,
            (_, "post") => 0.35,
            _ => 0.0,
        }
    }
}

/// Words in a group can stand for each other.
const SYNONYMS: &[&str] = &[
    "delete remove destroy erase",
    "revoke delete",
    "backup export dump",
    "trim cut clip",
    "copy clone duplicate",
    "notify notification",
    "crawler bot spider",
    "build deployment",
    "entry item element",
    "purge clear flush invalidate wipe",
    "run execute invoke trigger",
    "start begin launch trigger",
    "stop cancel abort terminate",
    "enable activate",
    "disable deactivate pause",
    "rotate roll regenerate renew refresh",
    "rollback revert restore undo",
    "verify validate check test",
    "search find query lookup",
    "download export",
    "upload import",
    "upload deploy publish",
    "write put store save",
    "send publish push",
    "invite add",
    "block ban deny blocklist blacklist",
    "allow allowlist whitelist permit",
    "retry rerun restart",
    "bulk batch multiple many several",
    "setting config configuration option preference",
    "detail info information metadata",
    "status state health",
    "analytics stats statistics metrics usage report",
    "traffic requests",
    "log history",
    "audit activity",
    "member user teammate people person colleague",
    "me user current",
    "team group",
    "role permission",
    "token key credential",
    "secret password credential",
    "certificate cert",
    "ssl tls https",
    "domain zone hostname",
    "site website zone domain",
    "host hostname",
    "ip address",
    "country location region geo",
    "file object asset",
    "picture image photo",
    "video stream movie",
    "caption subtitle",
    "email mail",
    "message sms",
    "alert notification alarm",
    "webhook callback hook",
    "schedule cron",
    "job task",
    "rule policy",
    "script code function",
    "application app",
    "database db",
    "repository repo",
    "organization org",
    "environment env",
    "variable var",
    "authentication auth login signin sso",
    "invoice bill billing",
    "subscription plan",
    "payment charge",
    "customer client",
    "server instance machine vm",
    "channel conversation",
    "version revision",
    "backup snapshot",
    "quota limit",
    "forward route",
    "expire expiry expiration lifecycle ttl retention",
    "minimum min",
    "maximum max",
    "development dev",
    "production prod",
    "directory folder",
    "link url",
    "vector embedding",
    "outage incident",
    "popular top ranking",
];

pub(super) fn synonym_groups() -> impl Iterator<Item = impl Iterator<Item = &'static str>> {
    SYNONYMS.iter().map(|group| group.split(' '))
}
