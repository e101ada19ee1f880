//! Lines and pages of styled text. A line escapes the text that is added to it, so the views do not
//! have to.

use console::{Style, measure_text_width};

use super::escape;

/// How text is rendered for one stream.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Appearance {
    pub color: bool,
    /// The terminal's width. Output to a file or a pipe is not wrapped, so that it can be searched.
    pub width: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Changed,
    Bad,
    Pending,
    Error,
    Warning,
}

impl Tone {
    fn paint(self, text: &str) -> String {
        let style = Style::new().force_styling(true);
        let style = match self {
            Self::Plain => return text.to_owned(),
            Self::Strong => style.bold(),
            Self::Faint => style.dim(),
            Self::Good => style.green(),
            Self::Changed => style.yellow(),
            Self::Bad => style.red(),
            Self::Pending => style.cyan(),
            Self::Error => style.red().bold(),
            Self::Warning => style.yellow().bold(),
        };
        style.apply_to(text).to_string()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Line {
    parts: Vec<(Tone, String)>,
    /// The column at which the line continues after wrapping. If it is `None`, the line never
    /// wraps.
    wrap_column: Option<usize>,
}

impl Line {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn of(tone: Tone, text: impl AsRef<str>) -> Self {
        Self::new().add(tone, text)
    }

    pub fn indented(columns: usize) -> Self {
        Self::new().pad_to(columns)
    }

    /// Takes a line that a library has coloured, without escaping it. The library's input must have
    /// been escaped.
    pub fn precolored(text: &str) -> Self {
        Self {
            parts: vec![(Tone::Plain, text.to_owned())],
            wrap_column: None,
        }
    }

    pub fn add(mut self, tone: Tone, text: impl AsRef<str>) -> Self {
        if !text.as_ref().is_empty() {
            self.parts
                .push((tone, escape::line(text.as_ref()).into_owned()));
        }
        self
    }

    pub fn plain(self, text: impl AsRef<str>) -> Self {
        self.add(Tone::Plain, text)
    }

    pub fn faint(self, text: impl AsRef<str>) -> Self {
        self.add(Tone::Faint, text)
    }

    pub fn append(mut self, other: Self) -> Self {
        if let Some(wrap_column) = other.wrap_column {
            self.wrap_column = Some(self.width() + wrap_column);
        }
        self.parts.extend(other.parts);
        self
    }

    pub fn pad_to(self, column: usize) -> Self {
        let gap = column.saturating_sub(self.width());
        self.plain(" ".repeat(gap))
    }

    /// Lets the text that follows wrap on a terminal, and continue at the current column.
    pub fn wrap_here(mut self) -> Self {
        self.wrap_column = Some(self.width());
        self
    }

    pub fn width(&self) -> usize {
        self.parts
            .iter()
            .map(|(_, text)| measure_text_width(text))
            .sum()
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn parts(&self) -> &[(Tone, String)] {
        &self.parts
    }

    pub fn wrap_column(&self) -> Option<usize> {
        self.wrap_column
    }

    /// Renders the line without wrapping it.
    pub fn render(&self, color: bool) -> String {
        let paint = |(tone, text): &(Tone, String)| match color {
            true => tone.paint(text),
            false => text.clone(),
        };
        let text: String = self.parts.iter().map(paint).collect();
        text.trim_end_matches(' ').to_owned()
    }

    /// Breaks the line at spaces only, so that an address or a path can still be copied.
    fn wrapped(&self, width: usize) -> Vec<Self> {
        let Some(wrap_column) = self
            .wrap_column
            .filter(|wrap_column| self.width() > width && wrap_column + 20 < width)
        else {
            return vec![self.clone()];
        };
        let (mut rows, mut row, mut column) = (Vec::new(), Self::new(), 0);
        let mut after_space = false;
        for (tone, text) in &self.parts {
            // `(known after apply)`, which has the pending tone, is never broken.
            for word in text.split_inclusive(|c| c == ' ' && *tone != Tone::Pending) {
                let needed = measure_text_width(word.trim_end());
                if after_space && needed > 0 && column > wrap_column && column + needed > width {
                    rows.push(std::mem::replace(&mut row, Self::indented(wrap_column)));
                    column = wrap_column;
                }
                match row.parts.last_mut() {
                    Some((last, so_far)) if last == tone => so_far.push_str(word),
                    _ => row.parts.push((*tone, word.to_owned())),
                }
                column += measure_text_width(word);
                after_space = word.ends_with(' ');
            }
        }
        rows.push(row);
        rows
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Page(Vec<Line>);

impl Page {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push(&mut self, line: Line) {
        self.0.push(line);
    }

    /// Adds text that may have several lines. The first follows `lead`, and the rest are aligned
    /// with it.
    pub fn paragraph(&mut self, lead: Line, tone: Tone, text: &str) {
        let column = lead.width();
        let mut lead = Some(lead);
        for line in text.lines() {
            let lead = lead.take().unwrap_or_else(|| Line::indented(column));
            self.push(lead.wrap_here().add(tone, line));
        }
    }

    /// Adds an empty line, unless the page is empty or already ends with one.
    pub fn gap(&mut self) {
        if self.0.last().is_some_and(|line| !line.is_empty()) {
            self.push(Line::new());
        }
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn extend(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.0.extend(lines);
    }

    pub fn extend_last(&mut self, ending: Line) {
        let last = self.0.pop().unwrap_or_default();
        self.push(last.append(ending));
    }

    /// Adds `other` after an empty line, unless `other` is empty.
    pub fn section(&mut self, other: Self) {
        if !other.is_empty() {
            self.gap();
            self.append(other);
        }
    }

    /// Adds rows of cells in aligned columns. A column that is empty in every row takes no room.
    pub fn table(&mut self, indent: usize, rows: impl IntoIterator<Item = Vec<Line>>) {
        let rows = Vec::from_iter(rows);
        let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.width().max(*width);
            }
        }
        for row in rows {
            let (mut line, mut column) = (Line::new(), indent);
            let cells = row.into_iter().zip(&widths);
            for (cell, width) in cells.filter(|(_, width)| **width > 0) {
                line = line.pad_to(column).append(cell);
                column += width + 2;
            }
            self.push(line);
        }
    }

    pub fn prefixed(self, prefix: &Line) -> Self {
        let lines = self.0.into_iter();
        lines.map(|line| prefix.clone().append(line)).collect()
    }

    pub fn indented(self, columns: usize) -> Self {
        self.prefixed(&Line::indented(columns))
    }

    /// Puts an empty line first, to separate the page from what was printed before it.
    pub fn spaced(mut self) -> Self {
        if !self.is_empty() {
            self.0.insert(0, Line::new());
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn lines(&self) -> &[Line] {
        &self.0
    }

    pub fn render(&self, appearance: Appearance) -> String {
        let mut text = String::new();
        let width = appearance.width.unwrap_or(usize::MAX);
        for row in self.0.iter().flat_map(|line| line.wrapped(width)) {
            text.push_str(&row.render(appearance.color));
            text.push('\n');
        }
        text
    }
}

impl FromIterator<Line> for Page {
    fn from_iter<T: IntoIterator<Item = Line>>(lines: T) -> Self {
        Self(Vec::from_iter(lines))
    }
}

impl From<Line> for Page {
    fn from(line: Line) -> Self {
        Self(vec![line])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_wraps_only_on_a_terminal() {
        let text = "provider vault is configured from module.server.terraform_data.process";
        let page = Page::from(Line::of(Tone::Faint, "why: ").wrap_here().plain(text));
        assert_eq!(page.render(Appearance::default()), format!("why: {text}\n"));
        assert_eq!(
            page.render(Appearance {
                color: false,
                width: Some(30)
            }),
            "why: provider vault is\n     configured from\n     module.server.terraform_data.process\n"
        );
    }

    #[test]
    fn columns_align_by_what_is_seen() {
        let row = |cells: [&str; 3]| cells.map(|text| Line::of(Tone::Plain, text)).to_vec();
        let mut page = Page::new();
        page.table(1, vec![row(["日本", "", "a"]), row(["x\n", "", "b"])]);
        assert_eq!(page.render(Appearance::default()), " 日本  a\n x\\n   b\n");
    }
}
