//! Writes docs/reference/stack-file.md from the schema.

use std::path::Path;

use super::{all_schemas, title};
use crate::stack::schema::block::Schema;
use crate::stack::schema::purpose::Purpose;
use crate::stack::schema::rule::{Fallback, Needed, Rule};
use crate::stack::schema::stage::every_stage;

const INTRODUCTION: &str = r#"# The stack file

<!-- Generated from crates/hcl-parse/src/stack. To update: UPDATE_DOCS=1 cargo test --workspace --lib reference -->

This page lists every block that a stack file can hold, with its arguments and what other blocks can
read from it.

An optional argument that is `null` counts as left out. The exceptions are the arguments that say
which server to connect to, or how to log in. Those are marked "not `null`", since a `null` would quietly
lead to the default server.

These types appear in the tables, besides the usual ones of HCL:

| Type | Is |
|---|---|
| string | Text that is not empty. |
| path | A string. It is relative to the file that holds it, and `~/` is the home folder, except in `include`. |
| duration | A string with a unit, such as `"90s"`, `"1h30m"` or `"2d"`. It can be up to a year. |
| command | A list of strings: the program, then its arguments. No shell reads it. Other users of a machine can see command lines, so pass secrets in `env`. |

These words appear in a table's Restrictions column:

| Restriction | Means |
|---|---|
| constant | The value is needed as soon as the file is read, so it cannot use variables, locals or `env()`. |
| known early | The value is needed before anything runs. It can use variables and locals, but not the result of a stage. |
| not `null` | `null` is an error. Leave the argument out to get its default. |
| needs `a` | The block must set `a` too. |
| not with `a` | The block cannot set `a` too. |
"#;

const EVERY_STAGE: &str = "
## Every stage

`terraform`, `helm`, `nomad` and `task` blocks are stages. Each takes these arguments besides its own.
";

fn reference() -> String {
    let schemas = all_schemas();
    let links: Vec<_> = schemas.iter().map(|schema| link(schema)).collect();
    let mut page = format!("{INTRODUCTION}\nThe blocks are {}.\n", list(&links, "and"));
    let first_stage = schemas.iter().position(|it| !it.shared.is_empty());
    for (position, schema) in schemas.iter().enumerate() {
        if Some(position) == first_stage {
            page += EVERY_STAGE;
            page += &table(&every_stage(Purpose::Other), &[]);
        }
        page += &section(schema, &schemas);
    }
    page
}

fn section(schema: &Schema, all: &[&Schema]) -> String {
    let labels = schema.labels.iter().map(|label| format!(" {label:?}"));
    let header = format!("{}{}", schema.keyword, labels.collect::<String>());
    let mut text = format!(
        "\n## {}\n\n`{header} {{ … }}`\n\n{}\n",
        title(schema),
        schema.description
    );
    let holds_it = |parent: &&&Schema| parent.blocks.iter().any(|it| std::ptr::eq(*it, schema));
    let parents: Vec<_> = all.iter().filter(holds_it).map(|it| link(it)).collect();
    if !parents.is_empty() {
        let times = if schema.repeats {
            "any number of these blocks"
        } else {
            "one of these blocks"
        };
        text += &format!("\nA {} block can hold {times}.\n", list(&parents, "or"));
    }
    text += &table(schema.arguments, schema.one_of);
    let blocks: Vec<_> = schema.blocks.iter().map(|it| link(it)).collect();
    if !schema.shared.is_empty() {
        text += "\nIt also takes the arguments of [every stage](#every-stage).";
    }
    if !blocks.is_empty() {
        text += &format!("\nIt can hold {} blocks.\n", list(&blocks, "and"));
    }
    if !schema.attributes.is_empty() {
        let address = header.replace(' ', ".").replace('"', "");
        let arguments = match schema.exposes_arguments {
            true => ", and each argument but `depends_on`",
            false => "",
        };
        text += &format!("\nOther blocks can read these attributes of `{address}`{arguments}:\n\n");
        text += "| Attribute | Description |\n|---|---|\n";
        for (name, description) in schema.attributes {
            text += &format!("| `{name}` | {description} |\n");
        }
    }
    text
}

fn table(rules: &[Rule], one_of: &[&str]) -> String {
    if rules.is_empty() {
        return String::new();
    }
    let rows = rules.iter().map(|rule| {
        let (ty, default) = (rule.type_in_words(), default(rule, one_of));
        format!(
            "| `{}` | {ty} | {default} | {} | {} |\n",
            rule.name,
            description(rule),
            restrictions(rule)
        )
    });
    let rows: String = rows.collect();
    format!(
        "\n| Argument | Type | Default | Description | Restrictions |\n|---|---|---|---|---|\n{rows}"
    )
}

fn default(rule: &Rule, one_of: &[&str]) -> String {
    match rule.default {
        _ if rule.required => "**Required**".to_owned(),
        _ if one_of.contains(&rule.name) => format!("**Required:** {}", names(one_of)),
        Fallback::Nothing => "None".to_owned(),
        Fallback::Flag(flag) => format!("`{flag}`"),
        Fallback::Text(text) => format!("`{text:?}`"),
        Fallback::Integer(number) => format!("`{number}`"),
        Fallback::Integers(numbers) => format!("`{numbers:?}`"),
        Fallback::Described(words) => words.to_owned(),
    }
}

fn description(rule: &Rule) -> String {
    match rule.secret {
        true => format!("{} It is always sensitive.", rule.description),
        false => rule.description.to_owned(),
    }
}

fn restrictions(rule: &Rule) -> String {
    let mut all = match rule.needed {
        Needed::AtLoad => vec!["constant".to_owned()],
        Needed::BeforeRun => vec!["known early".to_owned()],
        Needed::ForInstances | Needed::InTurn => Vec::new(),
    };
    all.extend(rule.needs.iter().map(|it| format!("needs {}", names(it))));
    if !rule.excludes.is_empty() {
        all.push(format!("not with {}", names(rule.excludes)));
    }
    if rule.connection {
        all.push("not `null`".to_owned());
    }
    all.join("; ")
}

fn link(schema: &Schema) -> String {
    let title = title(schema);
    format!("[`{title}`](#{})", title.replace(' ', "-").replace('"', ""))
}

/// "`a`, `b` or `c`"
fn names(names: &[&str]) -> String {
    let quoted: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
    list(&quoted, "or")
}

fn list(items: &[String], conjunction: &str) -> String {
    match items {
        [rest @ .., last] if !rest.is_empty() => {
            format!("{} {conjunction} {last}", rest.join(", "))
        }
        _ => items.concat(),
    }
}

#[test]
fn the_reference_is_up_to_date() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference/stack-file.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, reference()).unwrap();
    }
    let written = std::fs::read_to_string(&path).unwrap_or_default();
    assert!(
        written == reference(),
        "docs/reference/stack-file.md is stale; run this test with UPDATE_DOCS=1"
    );
}
