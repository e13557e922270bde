//! What a person can choose on the consent page, and what a submitted form has chosen.

use std::collections::BTreeMap;

use crate::access::Permission;
use crate::config::{Auth, Manifest};
use crate::oauth::scopes::Scope;
use crate::web::Form;

const READ_SUFFIXES: [&str; 4] = [".read", ".metadata_read", ".monitoring", ".report"];

/// Each with its label, and the starts of its scopes' ids. An empty start takes every scope.
const PRESETS: [(&str, &str, &[&str]); 4] = [
    ("all", "All products", &[""]),
    ("dns", "Zones and DNS", &["zone.", "zone-settings.", "dns", "cache."]),
    (
        "security",
        "Security",
        &["zone.read", "zone-waf.", "firewall", "ssl", "access", "analytics."],
    ),
    ("workers", "Workers and storage", &["workers", "d1.", "queues.", "page."]),
];
/// With more, connecting them all by default would be a long way round.
const FEW_ACCOUNTS: usize = 3;
const CUSTOM: &str = "custom";

pub(super) struct SourceChoice<'a> {
    pub name: &'a str,
    /// Whose credential its requests carry.
    pub note: String,
    pub chosen: Permission,
    pub wants_write: bool,
    /// Whether to connect the person's account on the way, if the source has accounts.
    pub connects: Option<bool>,
}

pub(super) struct Offer<'a> {
    pub value: &'a str,
    pub label: &'a str,
    pub is_chosen: bool,
    pub is_wanted: bool,
}

pub(super) struct Choices<'a> {
    pub sources: Vec<SourceChoice<'a>>,
    pub presets: Vec<Offer<'a>>,
    pub scopes: Vec<Offer<'a>>,
    preset: &'a str,
}

impl<'a> Choices<'a> {
    /// With no form yet, these are the defaults. What a client asks for is pointed out, but the
    /// person must choose to let it write.
    pub fn new(manifest: &'a Manifest, wanted: &[Scope], form: Option<&Form<'_>>) -> Self {
        let names_sources = wanted.iter().any(|scope| matches!(scope, Scope::Source(..)));
        let has_few_accounts =
            manifest.sources.iter().filter(|source| source.is_personal()).count() <= FEW_ACCOUNTS;
        let sources = manifest.sources.iter().map(|source| {
            let wants =
                |permission| wanted.contains(&Scope::Source(source.name.clone(), permission));
            let wants_write = wants(Permission::Write);
            let chosen = match form.map(|form| form.get(&format!("access.{}", source.name))) {
                // A step-up must not bring back a source that was refused the first time.
                None if names_sources && !wants(Permission::Read) && !wants_write => {
                    Permission::None
                }
                None | Some(Some("read")) => Permission::Read,
                Some(Some("write")) => Permission::Write,
                Some(_) => Permission::None,
            };
            let credential = match source.auth {
                Some(Auth::Caller | Auth::Oauth(_)) => "as you",
                _ if source.has_secret() => "with the operator's credential",
                _ => "with no credential",
            };
            let limit = if source.rules.read_only { ", read-only here" } else { "" };
            let note = format!("{}, {credential}{limit}", source.host());

            let connects = form.map_or(has_few_accounts, |form| {
                form.all("connect").any(|name| name == source.name)
            });
            SourceChoice {
                name: &source.name,
                note,
                chosen,
                wants_write,
                connects: source.is_personal().then_some(connects),
            }
        });

        let offered = manifest.sign_in.cloudflare.iter().flat_map(|client| &client.scopes);
        let scopes: Vec<_> = offered
            .map(|(id, name)| {
                let is_wanted = wanted.contains(&Scope::Cloudflare(id.clone()));
                let is_chosen = form.map_or(is_wanted, |form| {
                    form.all("cloudflare_scope").any(|chosen| chosen == id)
                });
                Offer { value: id, label: name, is_chosen, is_wanted }
            })
            .collect();
        let offers = |starts: &[&str]| {
            scopes.iter().any(|scope| starts.iter().any(|start| scope.value.starts_with(start)))
        };
        let mut presets: Vec<_> = PRESETS
            .iter()
            .filter(|(.., starts)| offers(starts))
            .map(|&(value, label, _)| (value, label))
            .collect();
        presets.push((CUSTOM, "Only those ticked"));
        let default =
            if scopes.iter().any(|scope| scope.is_chosen) { CUSTOM } else { presets[0].0 };
        let posted = form.map(|form| {
            presets
                .iter()
                .find(|(value, _)| Some(*value) == form.get("preset"))
                .map_or(CUSTOM, |(value, _)| value)
        });
        // Without JavaScript, ticking a box leaves the preset as it was. The narrower choice wins.
        let preset =
            posted.filter(|_| !scopes.iter().any(|scope| scope.is_chosen)).unwrap_or(default);
        let presets = presets.into_iter().map(|(value, label)| Offer {
            value,
            label,
            is_chosen: value == preset,
            is_wanted: false,
        });
        Self { sources: sources.collect(), presets: presets.collect(), scopes, preset }
    }

    pub fn is_custom(&self) -> bool {
        self.preset == CUSTOM
    }

    /// Whether some of Cloudflare's scopes were singled out.
    pub fn narrows_scopes(&self) -> bool {
        self.scopes.iter().any(|scope| scope.is_chosen)
            || ![CUSTOM, PRESETS[0].0].contains(&self.preset)
    }

    pub fn permissions(&self) -> BTreeMap<String, Permission> {
        self.sources.iter().map(|source| (source.name.to_owned(), source.chosen)).collect()
    }

    /// The scopes to ask Cloudflare for, and no more than the person's own token will be used for:
    /// nothing if no source uses it, and read scopes unless one may write.
    pub fn cloudflare_scopes(&self, manifest: &Manifest) -> Vec<String> {
        let as_person = manifest
            .sources
            .iter()
            .zip(&self.sources)
            .filter(|(source, _)| source.auth == Some(Auth::Caller));
        let most = as_person.map(|(_, choice)| choice.chosen).max().unwrap_or(Permission::None);
        let starts =
            PRESETS.iter().find(|(value, ..)| *value == self.preset).map(|(.., starts)| starts);
        let is_included = |scope: &&Offer<'_>| {
            let needs = if READ_SUFFIXES.iter().any(|suffix| scope.value.ends_with(suffix)) {
                Permission::Read
            } else {
                Permission::Write
            };
            needs <= most
                && starts.map_or(scope.is_chosen, |starts| {
                    starts.iter().any(|start| scope.value.starts_with(start))
                })
        };
        self.scopes.iter().filter(is_included).map(|scope| scope.value.to_owned()).collect()
    }
}
