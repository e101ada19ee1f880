//! Gives ignored fields the cluster's values in what Helm writes.
//!
//! Helm has no flag for that, and Helm 4 alters multi-line texts on their way through a
//! post-renderer. So the chart is rendered first, and Helm gets a copy that only prints the result.

use serde_json::Value as Json;
use tempfile::TempDir;

use super::renderer::Renderer;
use crate::failure::Failure;
use crate::kinds::helm::kubernetes::{Ignored, Manifest, yaml};
use crate::kinds::helm::release::Connection;
use crate::system::json::{items, text};

const TEMPLATES: &str = "templates/rendered-by-stack";

/// The folder of such a copy. `None` if the chart itself leaves the ignored fields as they are.
pub(crate) async fn chart(
    renderer: &Renderer<'_>,
    connection: &Connection,
    planned: &Manifest,
) -> Result<Option<TempDir>, Failure> {
    let (helm, api) = (renderer.helm, &connection.api);
    let entries = &helm.config.ignore_changes;
    if Ignored::read(api, entries, &planned.objects)
        .await?
        .is_empty()
    {
        return Ok(None);
    }
    let rendering = renderer.render(&helm.config.values.value).await?;
    let Some(release) = rendering.release else {
        let message = format!(
            "cannot keep the ignored fields of release {}",
            connection.release
        );
        let detail = "Helm's dry run fails, as the cluster lacks one of the release's kinds";
        return Err(helm.error(message).with_detail(detail).into());
    };
    // Read again, as rendering takes a while.
    let ignored = Ignored::read(api, entries, &planned.objects).await?;
    let Some(mut documents) = ignored.filled_text(text(&release["manifest"]), renderer.namespace)
    else {
        return Ok(None);
    };
    documents.extend(items(&release["hooks"]).map(|hook| text(&hook["manifest"]).to_owned()));

    let dir = helm.step.temp_dir()?;
    let write = |name: &str, content: &str| fs_err::write(dir.path().join(name), content);
    for folder in [TEMPLATES, "files"] {
        fs_err::create_dir_all(dir.path().join(folder))?;
    }
    let mut about = release["chart"]["metadata"].clone();
    if let Some(fields) = about.as_object_mut() {
        fields.remove("dependencies");
    }
    write("Chart.yaml", &yaml::from_json(&about))?;
    write("values.yaml", &yaml::from_json(&release["chart"]["values"]))?;
    let names = (0..).map(|index| format!("{TEMPLATES}/{index:05}.yaml"));
    let notes = (
        "templates/NOTES.txt".to_owned(),
        text(&release["info"]["notes"]).to_owned(),
    );
    for (index, (name, content)) in names.zip(documents).chain([notes]).enumerate() {
        write(&format!("files/{index}"), &content)?;
        write(&name, &format!("{{{{ .Files.Get \"files/{index}\" }}}}"))?;
    }
    Ok(Some(dir))
}

/// Whether the chart that a release stores is such a copy.
pub(crate) fn is_stored_in(chart: &Json) -> bool {
    items(&chart["templates"]).any(|it| text(&it["name"]).starts_with(TEMPLATES))
}
