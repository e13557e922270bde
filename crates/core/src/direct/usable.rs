//! What of a source one caller may use, under the flat names.

use std::rc::Rc;

use codemode_catalog::{Catalog, Operation, flat_name};

use crate::access::Permission;
use crate::audit::{CallLog, Outcome};
use crate::config::{Manifest, Source};
use crate::gate::Admitted;
use crate::run::Allowance;
use crate::upstream::{self, Delivery, Upstream};

pub(crate) struct Usable<'a> {
    pub source: &'a Source,
    pub catalog: Rc<Catalog>,
    pub permission: Permission,
}

impl<'a> Usable<'a> {
    /// For each of `sources`. An error says why one cannot be used just now.
    pub async fn load(
        request: &Admitted<'a>,
        allowance: &Allowance,
        sources: &[&'a Source],
    ) -> Vec<Result<Self, String>> {
        let log = CallLog::new(request.scope, &request.caller, "");
        log.outcome.set(Outcome::NoCall);
        let upstream = Upstream::new(&log, allowance, Delivery::Program);
        let permissions: Vec<_> =
            sources.iter().map(|source| upstream::permitted(&request.caller, source)).collect();
        let open: Vec<_> = sources
            .iter()
            .zip(&permissions)
            .filter(|(_, open)| open.is_ok())
            .map(|(source, _)| *source)
            .collect();
        let mut catalogs = match open[..] {
            [only] => vec![upstream.load_catalog(only).await],
            _ => upstream.load_catalogs(&open, 0).await,
        }
        .into_iter();
        let usable = sources.iter().zip(permissions).map(|(source, permission)| {
            let permission = permission?;
            Ok(Self {
                source,
                catalog: catalogs.next().expect("each that is open has one")?,
                permission,
            })
        });
        usable.collect()
    }

    /// In the catalog's order.
    pub fn members(&self, manifest: &Manifest) -> Vec<(String, Operation<'_>)> {
        let is_usable = |operation: &Operation<'_>| {
            self.permission == Permission::Write
                || upstream::needed_for(self.source, *operation) == Permission::Read
        };
        let name = |identifier| flat_name(&self.source.name, identifier, manifest.source_names());
        self.catalog
            .operations()
            .filter(is_usable)
            .map(|operation| (name(operation.identifier), operation))
            .collect()
    }
}
