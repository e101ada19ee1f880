//! Reads a module tree as if a stack's additions were in its folder.

use std::path::{Path, PathBuf};

use super::given::{Additions, GeneratedFile, GivenProvider};
use super::matching::{Match, Need};
use crate::eval::Value;
use crate::syntax::{Diagnostic, Diagnostics, SourceFile, Span, relative_name};
use crate::terraform::engine::Engine;
use crate::terraform::graph::tree::ModuleTree;
use crate::terraform::node::{ModuleId, NodeId};
use crate::terraform::source::added::{AddedFile, PROVIDERS_FILE, PROVIDERS_OVERRIDE_FILE};

type Lines = Vec<(String, Span)>;

impl ModuleTree {
    /// As [`read`](Self::read), with `files` in the place of any of the same names.
    #[doc(hidden)]
    pub fn read_with(
        dir: &Path,
        engine: Engine,
        data_dir: Option<&Path>,
        names_from: &Path,
        files: &[GeneratedFile],
    ) -> Self {
        let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let (dir, names_from) = (resolved(dir), resolved(names_from));
        let added = files.iter().map(|file| {
            let path = dir.join(&file.name);
            let name = relative_name(&path, &names_from);
            let added = AddedFile {
                source: (file.contents.as_str()).map(|text| SourceFile::new(&path, name, text)),
                is_sensitive: file.contents.is_sensitive(),
                span: file.span.clone(),
                lines: Vec::new(),
            };
            (path, added)
        });
        let added = added.collect();
        Self::read_resolved(dir, engine, data_dir, names_from, added)
    }

    /// As [`read_with`](Self::read_with), and with each provider that the module or its state uses
    /// and that the module does not configure. Also gives the problems with those.
    #[doc(hidden)]
    pub fn read_with_providers(
        dir: &Path,
        engine: Engine,
        data_dir: Option<&Path>,
        names_from: &Path,
        additions: &Additions,
        in_state: &[String],
    ) -> (Self, Diagnostics) {
        let bare = Self::read_with(dir, engine, data_dir, names_from, &additions.files);
        let mut matches = bare.matches(&additions.providers, in_state);
        let problems = bare.provider_problems(&matches);
        matches.retain(|it| it.need != Need::No && !it.provider.is_withheld);
        if matches.is_empty() {
            return (bare, problems);
        }
        let (mut main, mut overrides) = (Lines::new(), Lines::new());
        for found in &matches {
            write(found, &mut main, &mut overrides);
        }
        let (dir, mut added) = (&bare.module(ModuleId::ROOT).dir, bare.added.clone());
        for (name, lines) in [(PROVIDERS_FILE, main), (PROVIDERS_OVERRIDE_FILE, overrides)] {
            let path = dir.join(name);
            added.extend(file_of(&path, name, lines).map(|file| (path, file)));
        }
        let mut tree = bare.with_root_read_again(engine, data_dir, names_from, added);
        let settings = |it: &Match<'_>| (it.provider.variable(), it.provider.settings.clone());
        tree.given_settings = matches.iter().map(settings).collect();
        (tree, problems)
    }

    /// The files that the stack adds, by the paths that they seem to have.
    #[doc(hidden)]
    pub fn added_files(&self) -> impl Iterator<Item = (&PathBuf, &AddedFile)> {
        self.added.iter()
    }

    #[doc(hidden)]
    pub fn added_file(&self, path: &Path) -> Option<&AddedFile> {
        self.added.get(path)
    }

    /// The text of a file of the tree, whether it is on the disk or not.
    #[doc(hidden)]
    pub fn text_of(&self, path: &Path) -> Option<String> {
        match self.added.get(path) {
            Some(added) => added.text().map(str::to_owned),
            None => std::fs::read_to_string(path).ok(),
        }
    }

    /// The added files that declare the node's block, or override it.
    #[doc(hidden)]
    pub fn added_parts(&self, id: NodeId) -> impl Iterator<Item = &AddedFile> {
        let extents = self.declaration(id).into_iter().flat_map(|it| &it.extents);
        extents.filter_map(|span| self.added.get(span.file().path()))
    }

    /// Whether the node's block has that text in it, as it would the name of a file that it reads.
    #[doc(hidden)]
    pub fn mentions(&self, id: NodeId, text: &str) -> bool {
        let attributes = self.all_attributes(id);
        (attributes.iter()).any(|it| it.value_span.text().contains(text))
    }

    /// The values of the variables that configure the given providers, by name.
    #[doc(hidden)]
    pub fn given_settings(&self) -> impl Iterator<Item = (String, Value)> {
        self.given_settings.clone().into_iter()
    }

    /// Whether the module has been given that provider.
    #[doc(hidden)]
    pub fn takes(&self, provider: &GivenProvider) -> bool {
        self.given_settings.contains_key(&provider.variable())
    }

    /// Points `problem` at `span`, or at the part of the stack file that made it.
    #[doc(hidden)]
    pub fn point_at(&self, problem: Diagnostic, span: &Span, label: &str) -> Diagnostic {
        match self.added.get(span.file().path()) {
            None => problem.at(span, label),
            Some(file) if !file.is_generated() => problem.at(file.origin_of(span), label),
            Some(file) if file.is_sensitive => {
                let label = format!("in line {} of this file, which is sensitive", span.line());
                problem.at(&file.span, label)
            }
            Some(file) => problem.at(span, label).at(&file.span, "generated here"),
        }
    }
}

fn write(found: &Match<'_>, main: &mut Lines, overrides: &mut Lines) {
    let (provider, name) = (found.provider, &found.local_name);
    let line = |text: String| (text, provider.span.clone());
    main.push(line(format!("variable {:?} {{}}", provider.variable())));
    if let Some(address) = &found.requirement {
        let entry = format!("{name} = {{ source = {address:?} }}");
        let block = ["terraform {", "required_providers {", &entry, "}", "}"];
        overrides.extend(block.map(|text| line(text.to_owned())));
    }
    let file = match found.has_empty_block {
        true => overrides,
        false => main,
    };
    file.push(line(format!("provider {name:?} {{")));
    file.extend((provider.alias.iter()).map(|alias| line(format!("alias = {alias:?}"))));
    file.extend(provider.lines.iter().cloned());
    file.push(line("}".to_owned()));
}

fn file_of(path: &Path, name: &str, lines: Lines) -> Option<AddedFile> {
    let text: String = lines.iter().map(|(line, _)| format!("{line}\n")).collect();
    Some(AddedFile {
        source: Some(SourceFile::new(path, name, text)),
        is_sensitive: false,
        span: lines.first()?.1.clone(),
        lines: lines.into_iter().map(|(_, span)| span).collect(),
    })
}
