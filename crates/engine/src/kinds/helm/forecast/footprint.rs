//! What the changes to a release do to its cluster.

use std::collections::BTreeSet;

use crate::kinds::helm::kubernetes::{Manifest, Object};
use crate::kinds::helm::release::Connection;
use crate::plan::{Definition, Footprint, ObjectId};

/// `dropped` are the objects that the release no longer has.
pub(crate) fn of<'a>(
    written: impl IntoIterator<Item = &'a Object>,
    dropped: impl IntoIterator<Item = &'a Object>,
) -> Footprint {
    let mut footprint = Footprint::default();
    for object in dropped.into_iter().filter(|it| !it.is_kept()) {
        footprint.deleted.insert(object.id());
        let unserved = |definition| Definition {
            versions: Vec::new(),
            ..definition
        };
        (footprint.definitions).extend(object.definition().map(unserved));
    }
    for object in written {
        footprint.written.insert(object.id());
        footprint.definitions.extend(object.definition());
        footprint.is_open_ended |= object.sets_something_to_work();
    }
    footprint
}

/// Adds where it happens, and the namespace that Helm makes on the way.
pub(crate) async fn placed(mut footprint: Footprint, connection: &Connection) -> Footprint {
    if connection.lacks_namespace().await.unwrap_or_default() {
        footprint.written.insert(ObjectId {
            group: String::new(),
            kind: "Namespace".to_owned(),
            namespace: None,
            name: connection.namespace.clone(),
        });
    }
    Footprint {
        server: connection.server().to_owned(),
        cluster_id: connection.cluster_id().await,
        ..footprint
    }
}

pub(crate) fn ids<'a>(manifests: impl IntoIterator<Item = &'a Manifest>) -> BTreeSet<ObjectId> {
    let objects = manifests.into_iter().flat_map(Manifest::all);
    objects.map(Object::id).collect()
}
