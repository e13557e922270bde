//! `GET /.well-known/mcp/codemode.ts`.
//!
//! Cloudflare's is several megabytes. So it is hashed and packed as it is written, and unpacked as it is sent.

use std::io::{BufWriter, Read, Write};
use std::rc::Rc;

use codemode_catalog::{ModuleSource, write_module};
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use http::{Method, StatusCode, header};
use sha2::{Digest, Sha256};

use super::Usable;
use crate::config::{Manifest, Source};
use crate::gate::Admitted;
use crate::mcp::RpcError;
use crate::memo::Memo;
use crate::run::Allowance;
use crate::upstream::supplied_names;
use crate::web::{self, Response, WithHeader};

const MAX_KEPT: usize = 4;
const MAX_TAGS: usize = 500;
const CHUNK_BYTES: usize = 256 * 1024;

/// Each is by a hash of all that the text depends on.
pub(crate) struct Modules {
    texts: Memo<[u8; 32], Rc<Emitted>>,
    /// These outlast the texts, so that a 304 needs none.
    tags: Memo<[u8; 32], String>,
}

struct Emitted {
    tag: String,
    packed: Vec<u8>,
}

impl Modules {
    pub fn new() -> Self {
        Self { texts: Memo::new(MAX_KEPT), tags: Memo::new(MAX_TAGS) }
    }
}

fn emit(manifest: &Manifest, usable: &[Usable<'_>], origin: &str, notes: &[String]) -> Emitted {
    let sources = usable.iter().map(|usable| ModuleSource {
        name: &usable.source.name,
        catalog: &usable.catalog,
        enveloped: usable.source.is_cloudflare(),
        supplied: supplied_names(usable.source),
        members: usable.members(manifest),
    });
    let mut hasher = Sha256::new();
    let mut packer =
        BufWriter::with_capacity(CHUNK_BYTES, DeflateEncoder::new(Vec::new(), Compression::fast()));
    write_module(sources.collect(), origin, notes, &mut |text| {
        hasher.update(text);
        packer.write_all(text.as_bytes()).expect("it is memory");
    });
    let packed = packer.into_inner().ok().and_then(|packer| packer.finish().ok());
    let mut packed = packed.expect("it is memory");
    packed.shrink_to_fit();
    Emitted { tag: format!("\"{:x}\"", hasher.finalize()), packed }
}

/// Those of `?source=`, or else all that the caller may see.
fn wanted<'a>(request: &Admitted<'a>) -> Result<(Vec<&'a Source>, bool), RpcError> {
    let query = request.query();
    let names: Vec<_> = query.all("source").flat_map(|names| names.split(',')).collect();
    let visible = || request.caller.visible(&request.scope.server.manifest);
    if !names.iter().all(|&name| visible().any(|source| source.name == name)) {
        let known: Vec<_> = visible().map(|source| &*source.name).collect();
        let message = format!(
            "No such source is open to this caller. The sources are: {}.",
            known.join(", ")
        );
        return Err(RpcError::http(StatusCode::NOT_FOUND, message));
    }
    Ok((
        visible().filter(|source| names.is_empty() || names.contains(&&*source.name)).collect(),
        !names.is_empty(),
    ))
}

pub(crate) async fn serve(request: &Admitted<'_>, _: crate::Body) -> Result<Response, RpcError> {
    let Admitted { scope, head, caller } = request;
    request.count_call()?;
    let (sources, is_named) = wanted(request)?;
    let (mut usable, mut notes) = (Vec::new(), Vec::new());
    let mut key = Sha256::new_with_prefix(&caller.origin);
    for (source, loaded) in
        sources.iter().zip(Usable::load(request, &Allowance::new(*scope), &sources).await)
    {
        match loaded {
            Ok(loaded) => {
                // A checksum could be forged by one person to match another's.
                let owner = source.is_personal().then(|| caller.person.principal());
                key.update(format!(
                    "\0{} {} {:?} {owner:?}",
                    source.name,
                    loaded.catalog.checksum(),
                    loaded.permission
                ));
                usable.push(loaded);
            }
            Err(cause) => notes.push(format!("`{}` is left out: {cause}", source.name)),
        }
    }
    if is_named && !notes.is_empty() {
        return Err(RpcError::http(StatusCode::FAILED_DEPENDENCY, notes.join(" ")));
    }
    let key = key.chain_update(notes.concat()).finalize().into();
    let modules = &scope.server.modules;
    let emitted = || {
        // By age, so that the oldest makes room.
        let load = async {
            (Rc::new(emit(&scope.server.manifest, &usable, &caller.origin, &notes)), u64::MAX / 2)
        };
        modules.texts.get(scope.platform, key, load)
    };
    let tag = modules
        .tags
        .get(scope.platform, key, async { (emitted().await.tag.clone(), u64::MAX / 2) })
        .await;

    let known =
        head.headers.get_all(header::IF_NONE_MATCH).iter().filter_map(|value| value.to_str().ok());
    let is_known = known
        .flat_map(|list| list.split(','))
        .any(|known| [&*tag, "*"].contains(&known.trim().trim_start_matches("W/")));
    let response = match is_known {
        true => web::empty(StatusCode::NOT_MODIFIED),
        false => web::respond(StatusCode::OK, "text/typescript; charset=utf-8", Vec::new()),
    };
    let response = response
        .with(header::ETAG, &tag)
        .with(header::CACHE_CONTROL, "private, max-age=60, must-revalidate")
        .with(header::VARY, "Authorization");
    if is_known || head.method == Method::HEAD {
        return Ok(response);
    }
    let emitted = emitted().await;
    let (mut text, mut chunk) = (DeflateDecoder::new(&emitted.packed[..]), Vec::new());
    request.start_response(response);
    while text
        .by_ref()
        .take(CHUNK_BYTES as u64)
        .read_to_end(&mut chunk)
        .expect("it was packed here")
        > 0
        && scope.platform.write_response(&chunk).await.is_ok()
    {
        chunk.clear();
    }
    Ok(Response::default())
}
