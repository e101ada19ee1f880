//! The answer to each request.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gen_lsp_types::{
    CompletionItem, CompletionItemKind, CompletionItemTextEdit, Documentation, MarkupContent,
    MarkupKind, Position, ReferenceParams, RenameParams, SymbolKind, TextDocumentIdentifier,
    TextEdit, WorkspaceSymbolParams,
};
use lsp_server::{ErrorCode, Request};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stack_engine::Workspace;
use stack_hcl_parse::stack::editor::{Role, Symbol};
use stack_hcl_parse::syntax::{self, SourceFile, Span};

use super::client::{self, Reply};
use super::documents::{Document, Documents, Places, path_of};
use super::markdown;

type Handler = fn(&Asked<'_>) -> Reply;

/// Each method, its handler, and whether that needs a check of the latest text.
const METHODS: [(&str, Handler, bool); 9] = [
    ("textDocument/completion", completion, false),
    ("textDocument/documentSymbol", document_symbols, false),
    ("textDocument/formatting", formatting, false),
    ("textDocument/definition", definition, true),
    ("textDocument/hover", hover, true),
    ("textDocument/references", references, true),
    ("textDocument/prepareRename", prepare_rename, true),
    ("textDocument/rename", rename, true),
    ("workspace/symbol", workspace_symbols, true),
];

pub(super) fn capabilities(is_utf8: bool) -> Value {
    const WHOLE_TEXT: u8 = 1;
    json!({
        "positionEncoding": if is_utf8 { "utf-8" } else { "utf-16" },
        "textDocumentSync": { "openClose": true, "change": WHOLE_TEXT, "save": true },
        "completionProvider": { "triggerCharacters": [".", "\""] },
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "documentSymbolProvider": true,
        "workspaceSymbolProvider": true,
        "documentFormattingProvider": true,
        "renameProvider": { "prepareProvider": true },
    })
}

/// Whether `workspace` can answer as it is, however old its last check.
pub(super) fn can_skip_the_check(request: &Request, workspace: &Workspace) -> bool {
    let method = METHODS.iter().find(|it| it.0 == request.method);
    let uri = request.params["textDocument"]["uri"].as_str();
    let path = uri.and_then(|uri| path_of(&uri.parse().ok()?));
    method.is_none_or(|it| !it.2 && path.is_some_and(|path| workspace.knows(&path)))
}

pub(super) fn answer(request: Request, workspace: &Workspace, documents: &Documents) {
    let Request { id, method, params } = request;
    client::reply(id, || match METHODS.iter().find(|it| it.0 == method) {
        Some((_, handler, _)) => handler(&Asked {
            params,
            workspace,
            documents,
            places: Places::new(documents),
        }),
        None => Err((
            ErrorCode::MethodNotFound,
            format!("unknown method {method}"),
        )),
    });
}

struct Asked<'a> {
    params: Value,
    workspace: &'a Workspace,
    documents: &'a Documents,
    places: Places<'a>,
}

fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, (ErrorCode, String)> {
    T::deserialize(value).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))
}

fn refused(why: String) -> (ErrorCode, String) {
    (ErrorCode::RequestFailed, why)
}

impl Asked<'_> {
    /// Null unless the request is about an open file of a stack.
    fn in_file(&self, answer: impl FnOnce(PathBuf, &Document) -> Reply) -> Reply {
        let TextDocumentIdentifier { uri } = decode(&self.params["textDocument"])?;
        let path = path_of(&uri).filter(|path| self.workspace.knows(path));
        match path.and_then(|path| Some((self.documents.get(&path)?, path))) {
            Some((document, path)) => answer(path, document),
            None => Ok(Value::Null),
        }
    }

    fn at_cursor(&self, answer: impl FnOnce(PathBuf, usize) -> Reply) -> Reply {
        let position: Position = decode(&self.params["position"])?;
        self.in_file(|path, document| answer(path, self.documents.offset(document, position)))
    }
}

fn completion(asked: &Asked<'_>) -> Reply {
    asked.at_cursor(|path, offset| {
        let found = (asked.workspace).ask(&path, |view, outline| view.complete(outline, offset));
        let items = found.into_iter().flatten().map(|(field, span, text)| {
            let required = field.is_required.then(|| "required".to_owned());
            let detail = Vec::from_iter(field.type_text().into_iter().chain(required)).join(", ");
            let rank = u8::from(!field.is_required) + u8::from(field.role == Role::Function);
            CompletionItem {
                kind: Some(match field.role {
                    Role::Block => CompletionItemKind::Keyword,
                    Role::Argument => CompletionItemKind::Property,
                    Role::Function => CompletionItemKind::Function,
                    Role::Value => CompletionItemKind::Variable,
                    Role::Stage => CompletionItemKind::Module,
                    Role::Attribute => CompletionItemKind::Field,
                }),
                detail: Some(detail).filter(|it| !it.is_empty()),
                documentation: field.description.map(|value| {
                    let kind = MarkupKind::Markdown;
                    Documentation::MarkupContent(MarkupContent { kind, value })
                }),
                sort_text: Some(format!("{rank}{}", field.name)),
                // An editor matches this against all that the edit replaces.
                filter_text: span
                    .text()
                    .starts_with('.')
                    .then(|| format!(".{}", field.name)),
                text_edit: Some(CompletionItemTextEdit::TextEdit(
                    asked.places.edit(&span, &text),
                )),
                label: field.name,
                ..CompletionItem::default()
            }
        });
        Ok(json!(Vec::from_iter(items)))
    })
}

fn hover(asked: &Asked<'_>) -> Reply {
    asked.at_cursor(|path, offset| {
        Ok(json!(asked.workspace.hover(&path, offset).map(
            |(hover, rounds)| {
                let contents =
                    json!({ "kind": "markdown", "value": markdown::hover(&hover, rounds) });
                json!({ "contents": contents, "range": asked.places.range(&hover.span) })
            }
        )))
    })
}

fn definition(asked: &Asked<'_>) -> Reply {
    asked.at_cursor(|path, offset| {
        let span = (asked.workspace).ask(&path, |view, outline| view.definition(outline, offset));
        Ok(json!(
            span.flatten().and_then(|it| asked.places.location(&it))
        ))
    })
}

fn references(asked: &Asked<'_>) -> Reply {
    let ReferenceParams { context, .. } = decode(&asked.params)?;
    asked.at_cursor(|path, offset| {
        let found = (asked.workspace).ask(&path, |view, outline| view.references(outline, offset));
        let (declaration, uses) = found.unwrap_or_default();
        let spans = declaration
            .iter()
            .filter(|_| context.include_declaration)
            .chain(&uses);
        Ok(json!(Vec::from_iter(
            spans.filter_map(|it| asked.places.location(it))
        )))
    })
}

fn prepare_rename(asked: &Asked<'_>) -> Reply {
    asked.at_cursor(|path, offset| {
        let found = asked.workspace.ask(&path, |view, outline| {
            let (address, span) = view.address(outline, offset)?;
            Some(view.check_renamable(&address).map(|()| span))
        });
        let span = found.flatten().transpose().map_err(refused)?;
        Ok(json!(span.map(|it| asked.places.range(&it))))
    })
}

fn rename(asked: &Asked<'_>) -> Reply {
    let RenameParams { new_name, .. } = decode(&asked.params)?;
    asked.at_cursor(|path, offset| {
        let mut renaming = (asked.workspace.rename(&path, offset, &new_name)).map_err(refused)?;
        renaming.edits.sort_by_key(|it| it.span.range().start);
        let mut changes: BTreeMap<String, Vec<TextEdit>> = BTreeMap::new();
        for edit in &renaming.edits {
            let missing = || refused(format!("{} is gone", edit.span.file().path().display()));
            let uri = asked.places.location(&edit.span).ok_or_else(missing)?.uri;
            let edits = changes.entry(uri.into()).or_default();
            edits.push(asked.places.edit(&edit.span, &edit.text));
        }
        renaming.notes.iter().for_each(|note| client::show(note));
        Ok(json!({ "changes": changes }))
    })
}

fn formatting(asked: &Asked<'_>) -> Reply {
    asked.in_file(|path, document| {
        // A syntax error is among the diagnostics already, and must not get in the way of saving.
        let after = syntax::format(document.text.as_bytes(), "").ok();
        let after = after.and_then(|bytes| String::from_utf8(bytes).ok());
        let whole = Span::new(
            &SourceFile::new(path, "", &*document.text),
            0..document.text.len(),
        );
        let edit = after
            .filter(|it| *it != *document.text)
            .map(|it| asked.places.edit(&whole, &it));
        Ok(json!(Vec::from_iter(edit)))
    })
}

fn symbol_kind(symbol: &Symbol) -> SymbolKind {
    match symbol.role {
        Role::Value => SymbolKind::Variable,
        Role::Stage => SymbolKind::Module,
        _ => SymbolKind::Struct,
    }
}

fn document_symbols(asked: &Asked<'_>) -> Reply {
    fn tree(symbols: &[Symbol], places: &Places<'_>) -> Value {
        Value::from_iter(symbols.iter().map(|it| {
            json!({
                "name": it.name,
                "kind": symbol_kind(it),
                "range": places.range(&it.whole),
                "selectionRange": places.range(&it.name_span),
                "children": tree(&it.children, places),
            })
        }))
    }
    asked.in_file(|path, _| {
        let symbols = asked.workspace.ask(&path, |_, outline| outline.symbols());
        Ok(tree(&symbols.unwrap_or_default(), &asked.places))
    })
}

fn workspace_symbols(asked: &Asked<'_>) -> Reply {
    let WorkspaceSymbolParams { query, .. } = decode(&asked.params)?;
    let query = query.to_lowercase();
    let symbols = asked.workspace.outlines().flat_map(|it| it.symbols());
    let found = symbols.filter(|it| it.name.to_lowercase().contains(&query));
    Ok(Value::from_iter(found.filter_map(|it| {
        let location = asked.places.location(&it.name_span)?;
        Some(json!({ "name": it.name, "kind": symbol_kind(&it), "location": location }))
    })))
}
