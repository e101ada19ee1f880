//! Shows a stage's changes, each with its title and its fields. What many share is told once.

use std::collections::{BTreeMap, BTreeSet};

use stack_engine::plan::{
    Change, ChangeAction, FieldChange, FieldValue, Replacement, StageAction, StagePlan,
};

use super::{fields, listing, values};
use crate::view::text::{Detail, Line, Page, Tone, words};

/// Without `-v`, a change to a field is told once if this many objects have it.
const MANY: usize = 5;
/// How many rows name those objects.
const ADDRESS_ROWS: usize = 4;

pub(crate) fn changes<'a>(
    stage: &StagePlan,
    changes: impl IntoIterator<Item = &'a Change>,
    detail: Detail,
) -> Page {
    let changes = Vec::from_iter(changes);
    let mut page = Page::new();
    let mut told: BTreeSet<(usize, usize)> = BTreeSet::new();
    for group in shared(&changes, detail) {
        page.append(group.page(&changes, detail));
        told.extend(group.fields.into_iter().flatten());
    }
    let own = |index: usize, change: &'a Change| {
        let fields = change.fields.iter().enumerate();
        let untold = fields.filter(|(at, _)| !told.contains(&(index, *at)));
        Vec::from_iter(untold.map(|(_, field)| field))
    };
    let altered = changes.iter().enumerate().filter(|(_, change)| {
        matches!(change.action, ChangeAction::Update | ChangeAction::Replace)
    });
    let rows = fields::fair_rows(altered.flat_map(|(index, change)| own(index, change)));
    for (index, change) in changes.into_iter().enumerate() {
        if stage.action == StageAction::Run {
            page.append(listing::created(&change.fields, detail));
            let note = change.note.as_deref().unwrap_or_default();
            page.paragraph(Line::new(), Tone::Faint, note);
            continue;
        }
        let own = own(index, change);
        let shares = own.len() < change.fields.len();
        if shares && own.is_empty() && change.note.is_none() {
            continue;
        }
        page.push(title(stage, change).faint(words::when(shares, "  (also changes as above)")));
        let fields = match change.action {
            ChangeAction::Create => listing::created(&change.fields, detail),
            ChangeAction::Read | ChangeAction::Invoke => listing::arguments(&change.fields, detail),
            ChangeAction::Delete => listing::deleted(&change.fields, detail),
            _ => fields::cut_to(rows, own, detail),
        };
        page.append(fields.indented(4));
    }
    page
}

fn title(stage: &StagePlan, change: &Change) -> Line {
    let style = words::change_style(change.action);
    let mut line = Line::of(style.tone, style.sign)
        .plain(" ")
        .wrap_here()
        .add(Tone::Strong, &change.address);
    let is_expected = matches!(
        (stage.action, change.action),
        (_, ChangeAction::Create | ChangeAction::Update)
            | (StageAction::Delete, ChangeAction::Delete)
    );
    if !is_expected {
        line = line
            .plain("  ")
            .add(style.tone, format!("will be {}", style.done));
    }
    match remarks(change) {
        Some(remarks) => line.plain("  ").add(Tone::Changed, format!("({remarks})")),
        None => line,
    }
}

/// Why and how the change is made.
pub(super) fn remarks(change: &Change) -> Option<String> {
    let note = (change.note.as_deref()).or(change.drift.then_some("changed outside"));
    let order = change.replacement.map(|order| match order {
        Replacement::DeleteFirst => "deleted first",
        Replacement::CreateFirst => "the new one is created first",
        _ => "the old one is forgotten, not deleted",
    });
    let id = change.import_id.as_ref();
    let id = id.map(|id| {
        format!(
            "its id is {}",
            values::inline(id, Tone::Plain).render(false)
        )
    });
    let all = Vec::from_iter([note, id.as_deref(), order].into_iter().flatten());
    (!all.is_empty()).then(|| all.join("; "))
}

/// Changes to fields that the same objects all have.
struct Shared {
    /// For each such change, the position of every object and of the field in it.
    fields: Vec<Vec<(usize, usize)>>,
}

/// The groups with the most objects come first.
fn shared(changes: &[&Change], detail: Detail) -> Vec<Shared> {
    let mut places: BTreeMap<String, Vec<(usize, usize)>> = BTreeMap::new();
    let updates = changes.iter().enumerate();
    for (index, change) in updates.filter(|(_, it)| it.action == ChangeAction::Update && !it.drift)
    {
        // Two hidden values need not be the same.
        let is_shown = |(_, field): &(usize, &FieldChange)| {
            ![&field.before, &field.after].contains(&&Some(FieldValue::Sensitive))
        };
        for (at, field) in change.fields.iter().enumerate().filter(is_shown) {
            let key = serde_json::to_string(field).unwrap_or_default();
            places.entry(key).or_default().push((index, at));
        }
    }
    let mut by_objects: BTreeMap<Vec<usize>, Vec<_>> = BTreeMap::new();
    for field in places
        .into_values()
        .filter(|it| it.len() >= detail.limit(MANY))
    {
        let objects = field.iter().map(|(index, _)| *index).collect();
        by_objects.entry(objects).or_default().push(field);
    }
    let mut groups = Vec::from_iter(by_objects);
    groups.sort_by_key(|(objects, _)| std::cmp::Reverse(objects.len()));
    let group = |(_, mut fields): (_, Vec<_>)| {
        fields.sort();
        Shared { fields }
    };
    groups.into_iter().map(group).collect()
}

impl Shared {
    fn page(&self, changes: &[&Change], detail: Detail) -> Page {
        let objects = self.fields.first().into_iter().flatten();
        let objects = objects.filter_map(|(index, _)| changes.get(*index));
        let addresses = Vec::from_iter(objects.map(|change| &change.address));
        let title = format!("{} objects change in the same way", addresses.len());
        let mut page = Page::from(Line::of(Tone::Changed, "~ ").add(Tone::Strong, title));
        let fields = (self.fields.iter().filter_map(|places| places.first()))
            .filter_map(|(index, at)| changes.get(*index)?.fields.get(*at));
        page.append(fields::differences(fields, detail).indented(4));
        let rows = values::in_rows(&addresses);
        for (number, row) in rows.iter().enumerate().take(ADDRESS_ROWS) {
            let lead = if number == 0 { "in " } else { "   " };
            let comma = words::when(number + 1 < rows.len(), ",");
            page.push(Line::indented(4).faint(format!("{lead}{}{comma}", row.join(", "))));
        }
        if let left @ 1.. = rows.iter().skip(ADDRESS_ROWS).map(Vec::len).sum() {
            page.push(Line::indented(7).append(values::cut(left, "object")));
        }
        page
    }
}
