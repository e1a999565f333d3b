//! The boxes and arrows of a drawing, as SVG.

use super::graph::{Arrow, Shape};
use crate::{Kind, SourceLine, markup};

pub const INK: &str = "#475569";
pub const BOX_HEIGHT: f32 = 34.0;
pub const LINE: f32 = 15.0;
/// The advance of a monospaced character, at the size used.
const CHARACTER: f32 = 7.3;
const LABEL_LINES: usize = 5;
const LABEL_CHARACTERS: usize = 32;
const NAME_CHARACTERS: usize = 60;

/// A finished drawing, with its top left corner at the origin.
#[derive(Default)]
pub struct Picture {
    pub svg: String,
    pub width: f32,
    pub height: f32,
}

/// A shape, with its size.
pub struct Figure<'a> {
    shape: Shape<'a>,
    /// As a formula or a counterexample names it.
    pub name: String,
    /// For a subflow state whose flow can be shown: its drawing, if it is open.
    inner: Option<Option<Picture>>,
    pub width: f32,
    pub height: f32,
}

impl<'a> Figure<'a> {
    /// `prefix` begins the names of the flow's states.
    pub fn new(shape: Shape<'a>, prefix: &str, inner: Option<Option<Picture>>) -> Self {
        let name = match shape {
            Shape::State(state) => format!("{prefix}{}", state.id),
            Shape::AnyState => format!("{prefix}*"),
            Shape::Computed(id) | Shape::Missing(id) => format!("{prefix}{id}"),
            Shape::Error => "(error)".to_owned(),
        };
        let mut figure = Self { shape, name, inner, width: 0.0, height: 0.0 };
        let lines = figure.lines();
        figure.width = lines.iter().map(|line| text_width(line)).fold(0.0, f32::max) + 40.0;
        figure.height = BOX_HEIGHT + (lines.len() - 1) as f32 * LINE;
        if let Some(Some(picture)) = &figure.inner {
            figure.width = figure.width.max(picture.width + 16.0);
            figure.height += picture.height + 8.0;
        }
        figure
    }

    /// `x` is its middle.
    pub fn draw(&self, x: f32, top: f32, is_start: bool) -> String {
        let Self { width, height, .. } = *self;
        let (left, rise) = (x - width / 2.0, BOX_HEIGHT / 2.0);
        let rectangle = |radius: f32| {
            format!(
                r#"rect x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}" rx="{radius}""#
            )
        };
        let dashed = |radius| rectangle(radius) + r#" stroke-dasharray="4 3""#;
        let (outline, fill, stroke, what) = match self.shape {
            Shape::AnyState => (dashed(rise), "#fff", 1, "global transitions"),
            Shape::Computed(_) => (dashed(6.0), "#fff", 1, "a state that is chosen at run time"),
            Shape::Missing(_) => (dashed(6.0), "#fee2e2", 1, "no state of this flow"),
            Shape::Error => (rectangle(rise), "#fee2e2", 2, "no transition matches"),
            Shape::State(state) => match state.kind {
                Kind::View => (rectangle(6.0), "#dbeafe", 1, "view state"),
                Kind::Action => (rectangle(0.0), "#f1f5f9", 1, "action state"),
                Kind::Subflow => (rectangle(0.0), "#ede9fe", 2, "subflow state"),
                Kind::End | Kind::Error => (rectangle(rise), "#dcfce7", 2, "end state"),
                Kind::Decision => {
                    let (flat, y) = (width - 24.0, top + rise);
                    let steps = format!("l12 -{rise}h{flat:.1}l12 {rise}l-12 {rise}h-{flat:.1}z");
                    (
                        format!(r#"path d="M{left:.1} {y:.1}{steps}""#),
                        "#fef3c7",
                        1,
                        "decision state",
                    )
                }
            },
        };
        let (mut data, title) = match self.shape {
            Shape::State(state) => {
                (source(&state.place), format!("{}: {what}, {}", state.id, state.place))
            }
            Shape::Computed(id) | Shape::Missing(id) => (String::new(), format!("{id}: {what}")),
            _ => (String::new(), what.to_owned()),
        };
        if let Some(inner) = &self.inner {
            data += &format!(r#" data-open="{}""#, inner.is_some());
        }
        data += if is_start { r#" data-start="""# } else { "" };
        let (name, title) = (markup(&self.name), markup(&title));
        let mut svg = format!(
            r#"<g data-state="{name}"{data}><title>{title}</title><{outline} fill="{fill}" stroke="{INK}" stroke-width="{stroke}"/>"#
        );
        for (line, text) in self.lines().iter().enumerate() {
            let (y, ink) = (
                top + rise + 4.0 + line as f32 * LINE,
                if line == 0 { "#0f172a" } else { "#5b21b6" },
            );
            svg += &format!(
                r#"<text x="{x:.1}" y="{y:.1}" text-anchor="middle" fill="{ink}">{}</text>"#,
                markup(text)
            );
        }
        svg += "</g>\n";
        if is_start {
            let (x, y) = (left - 17.0, top + rise);
            svg += &format!(
                r#"<path d="M{x:.1} {y:.1}h16" stroke="{INK}" stroke-width="3" marker-end="url(#head)"/>"#
            );
        }
        if let Some(Some(Picture { svg: inner, width, height })) = &self.inner {
            let (x, y) = (x - width / 2.0, top + BOX_HEIGHT + LINE);
            svg += &format!(
                "<g transform=\"translate({x:.1} {y:.1})\"><rect width=\"{width:.1}\" height=\"{height:.1}\" fill=\"#fff\"/>\n{inner}</g>\n"
            );
        }
        svg
    }

    fn lines(&self) -> Vec<String> {
        let name = match self.shape {
            Shape::State(state) => cut(&state.id, NAME_CHARACTERS),
            Shape::AnyState => "any state".to_owned(),
            Shape::Computed(text) => cut(text, LABEL_CHARACTERS),
            Shape::Missing(id) => cut(id, NAME_CHARACTERS),
            Shape::Error => self.name.clone(),
        };
        let Shape::State(state) = self.shape else { return vec![name] };
        let sign = match self.inner {
            None => "",
            Some(None) => "[+] ",
            Some(Some(_)) => "[-] ",
        };
        let called = state.subflow.iter().map(|id| format!("{sign}{}", cut(id, LABEL_CHARACTERS)));
        [name].into_iter().chain(called).collect()
    }
}

impl Arrow<'_> {
    /// The width and the height of its label.
    pub fn size(&self) -> (f32, f32) {
        let lines = self.lines();
        (
            lines.iter().map(|line| text_width(line) + 6.0).fold(0.0, f32::max),
            lines.len() as f32 * LINE,
        )
    }

    /// The label lies to the right of `x`, around `y`.
    pub fn draw(&self, [from, to]: [&Figure; 2], path: &str, x: f32, y: f32) -> String {
        let (from, to, data) = (markup(&from.name), markup(&to.name), source(self.place));
        let dashes = if self.is_solid { "" } else { r#" stroke-dasharray="5 4""# };
        let title = Vec::from_iter(self.labels.iter().map(|label| markup(label))).join("\n");
        let mut svg = format!(
            r#"<g data-from="{from}" data-to="{to}"{data}><title>{title}</title><path d="{path}" fill="none" stroke="{INK}"{dashes} marker-end="url(#head)"/>"#
        );
        let top = y - self.size().1 / 2.0 + 11.0;
        for (line, label) in self.lines().iter().enumerate() {
            let (x, y) = (x + 6.0, top + line as f32 * LINE);
            svg += &format!(r#"<text x="{x:.1}" y="{y:.1}" fill="{INK}">{}</text>"#, markup(label));
        }
        svg + "</g>\n"
    }

    fn lines(&self) -> Vec<String> {
        let shown =
            if self.labels.len() > LABEL_LINES { LABEL_LINES - 1 } else { self.labels.len() };
        let more = Some(self.labels.len() - shown).filter(|&more| more > 0);
        let lines = self.labels[..shown].iter().map(|label| cut(label, LABEL_CHARACTERS));
        lines.chain(more.map(|more| format!("and {more} more"))).collect()
    }
}

fn source(place: &SourceLine) -> String {
    format!(r#" data-file="{}" data-line="{}""#, markup(&place.file), place.line)
}

/// Shortens a text in its middle, since names and expressions often begin alike.
fn cut(text: &str, most: usize) -> String {
    let count = text.chars().count();
    if count <= most {
        return text.to_owned();
    }
    let (start, end) = (most / 3, most - most / 3 - 1);
    text.chars().take(start).chain(['…']).chain(text.chars().skip(count - end)).collect()
}

fn text_width(text: &str) -> f32 {
    // From here on, most characters are those of East Asia, which take two columns.
    const WIDE: char = '\u{2e80}';
    text.chars().map(|c| if c >= WIDE { 2.0 * CHARACTER } else { CHARACTER }).sum()
}
