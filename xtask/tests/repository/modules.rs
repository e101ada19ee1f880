//! Reads a crate's files, and lists the paths and the identifiers in each. Tests are left out.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proc_macro2::{Ident, Spacing, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ItemFn, ItemImpl, ItemMod, ItemUse, Macro, UseTree};

/// The segments of a path. A module's path starts at the crate's root, whose own is empty.
pub type Segments = Vec<String>;

pub type Modules = BTreeMap<Segments, Module>;

/// One file.
#[derive(Default)]
pub struct Module {
    pub paths: Vec<Segments>,
    pub identifiers: Vec<String>,
    children: Vec<String>,
}

/// Follows the `mod` lines from `lib.rs` or `main.rs`.
pub fn read(src: &Path) -> Modules {
    let mut modules = Modules::new();
    let mut pending = vec![Segments::new()];
    while let Some(name) = pending.pop() {
        let dir = src.join(name.join("/"));
        let files = ["lib.rs", "main.rs", "mod.rs"].map(|file| dir.join(file));
        let file = files.into_iter().rfind(|file| file.exists());
        let file = file.unwrap_or_else(|| dir.with_extension("rs"));
        let text = fs::read_to_string(&file).unwrap_or_else(|_| panic!("cannot read {file:?}"));
        let module = Module::parse(&text);
        let children = module.children.iter();
        pending.extend(children.map(|child| [&name[..], std::slice::from_ref(child)].concat()));
        modules.insert(name, module);
    }
    modules
}

impl Module {
    pub fn parse(text: &str) -> Self {
        let mut module = Self::default();
        module.visit_file(&syn::parse_file(text).unwrap());
        module
    }

    fn add_imports(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |last: &dyn ToString| [prefix, &[last.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_imports(&with(&path.ident), &path.tree),
            UseTree::Group(group) => group
                .items
                .iter()
                .for_each(|it| self.add_imports(prefix, it)),
            UseTree::Name(name) => self.paths.push(with(&name.ident)),
            UseTree::Rename(rename) => self.paths.push(with(&rename.ident)),
            UseTree::Glob(_) => self.paths.push(with(&"*")),
        }
    }

    /// `syn` does not parse a macro's arguments, so their paths are taken from the tokens.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut continues) = (Segments::new(), false);
        for token in tokens {
            match token {
                TokenTree::Ident(ident) => {
                    self.visit_ident(&ident);
                    if !std::mem::take(&mut continues) {
                        self.add_path(std::mem::take(&mut path));
                    }
                    path.push(ident.to_string());
                }
                TokenTree::Punct(it) if it.as_char() == ':' => {
                    continues |= it.spacing() == Spacing::Joint;
                }
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                _ => continues = false,
            }
        }
        self.add_path(path);
    }

    /// A lone name is a variable, or was imported by a `use` that is counted already.
    fn add_path(&mut self, path: Segments) {
        self.paths.extend((path.len() > 1).then_some(path));
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let lists = attributes.iter().flat_map(|it| it.meta.require_list());
    lists
        .into_iter()
        .any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if !is_for_tests(&item.attrs) {
            let is_a_file = item.content.is_none();
            self.children
                .extend(is_a_file.then(|| item.ident.to_string()));
            visit::visit_item_mod(self, item);
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.add_imports(&[], &item.tree);
            visit::visit_item_use(self, item);
        }
    }

    fn visit_item_fn(&mut self, item: &ItemFn) {
        if !is_for_tests(&item.attrs) {
            visit::visit_item_fn(self, item);
        }
    }

    fn visit_item_impl(&mut self, item: &ItemImpl) {
        if !is_for_tests(&item.attrs) {
            visit::visit_item_impl(self, item);
        }
    }

    /// `pub(in crate::run)` says who may use an item, and imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(
            path.segments
                .iter()
                .map(|it| it.ident.to_string())
                .collect(),
        );
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &Macro) {
        self.add_tokens(call.tokens.clone());
        visit::visit_macro(self, call);
    }

    fn visit_ident(&mut self, ident: &Ident) {
        self.identifiers.push(ident.to_string());
    }
}
