//! Puts the figures of one flow in their places, and joins them with arrows.

use std::collections::BTreeMap;

use super::graph::{Arrow, Graph};
use super::layout::{self, Layout, Link, Node};
use super::shapes::{BOX_HEIGHT, Figure, Picture};
use crate::Result;

const LOOP_WIDTH: f32 = 30.0;
/// So many dead ends of one state are stacked in a column. Side by side they would be too wide.
const COLUMN_FROM: usize = 4;
const COLUMN_GAP: f32 = 10.0;

/// Figures that have no arrow but the one from `source`, if there is a source.
struct Column {
    source: Option<usize>,
    figures: Vec<usize>,
}

pub fn picture(graph: &Graph, figures: &[Figure]) -> Result<Picture> {
    if figures.is_empty() {
        return Ok(Picture { width: 100.0, height: BOX_HEIGHT, ..Picture::default() });
    }
    let columns = columns(graph);
    // The layout has a node for each figure that stands alone, and then one for each column.
    let mut node_of = vec![Some(0); figures.len()];
    columns.iter().flat_map(|column| &column.figures).for_each(|&figure| node_of[figure] = None);
    let alone = Vec::from_iter((0..figures.len()).filter(|&figure| node_of[figure].is_some()));
    alone.iter().enumerate().for_each(|(node, &figure)| node_of[figure] = Some(node));
    let node = |figure: usize| node_of[figure].unwrap_or_default();
    let boxes = alone.iter().map(|&at| {
        let (half, own) = (figures[at].width / 2.0, graph.arrows.get(&(at, at)).map(Arrow::size));
        let (width, height) =
            own.map_or((0.0, 0.0), |(width, height)| (LOOP_WIDTH + width, height));
        Node::new((half, half + width), height.max(figures[at].height))
    });
    let boxes = boxes.chain(columns.iter().map(|column| column.node(graph, figures)));
    let between =
        graph.arrows.iter().filter(|((from, to), _)| from != to && node_of[*to].is_some());
    let between = Vec::from_iter(between);
    let links = between.iter().map(|&(&(from, to), arrow)| Link {
        from: node(from),
        to: node(to),
        label: arrow.size(),
    });
    let trunks = columns.iter().zip(alone.len()..).filter_map(|(column, to)| {
        Some(Link { from: node(column.source?), to, label: (0.0, 0.0) })
    });
    let start = graph.start.map_or(0, node);
    let Layout { nodes, routes, width, height } = layout::arrange(
        boxes.collect(),
        &Vec::from_iter(links.chain(trunks)),
        start,
        columns.len(),
    )?;

    let heights = Vec::from_iter(alone.iter().map(|&figure| figures[figure].height));
    let ports = ports(&nodes, &routes, &heights);
    let mut paths = routes
        .iter()
        .zip(ports)
        .map(|(route, ends)| (curve(&nodes, route, ends), &nodes[route[1]]));
    let mut svg = String::new();
    for (&(&(from, to), arrow), (path, labelled)) in between.iter().zip(&mut paths) {
        svg += &arrow.draw([&figures[from], &figures[to]], &path, labelled.x, labelled.middle());
    }
    for (column, node) in columns.iter().zip(&nodes[alone.len()..]) {
        let trunk = column.source.and_then(|_| paths.next()).map(|(path, _)| path);
        svg += &column.draw(graph, figures, node, &trunk.unwrap_or_default());
    }
    for (&at, node) in alone.iter().zip(&nodes) {
        let figure = &figures[at];
        if let Some(arrow) = graph.arrows.get(&(at, at)) {
            let (x, y) = (node.x + figure.width / 2.0 - 2.0, node.top + BOX_HEIGHT / 2.0);
            let path = format!("M{x:.1} {:.1}c36 -14 36 28 2 14", y - 7.0);
            svg += &arrow.draw(
                [figure; 2],
                &path,
                x + LOOP_WIDTH,
                y.max(node.top + arrow.size().1 / 2.0),
            );
        }
        svg += &figure.draw(node.x, node.top, graph.start == Some(at));
    }
    Ok(Picture { svg, width, height })
}

fn columns(graph: &Graph) -> Vec<Column> {
    let mut ends = vec![Vec::new(); graph.boxes.len()];
    for &(from, to) in graph.arrows.keys() {
        ends[from].push(None);
        ends[to].push(Some(from));
    }
    let mut groups: BTreeMap<Option<usize>, Vec<usize>> = BTreeMap::new();
    for (figure, ends) in ends.iter().enumerate().filter(|(figure, _)| graph.start != Some(*figure))
    {
        match *ends.as_slice() {
            [] => groups.entry(None).or_default().push(figure),
            [Some(source)] => groups.entry(Some(source)).or_default().push(figure),
            _ => {}
        }
    }
    let long = groups.into_iter().filter(|(_, figures)| figures.len() >= COLUMN_FROM);
    long.map(|(source, figures)| Column { source, figures }).collect()
}

impl Column {
    /// Its `x` is the trunk from which the arrows branch off to the right.
    fn node(&self, graph: &Graph, figures: &[Figure]) -> Node {
        let widest = self.figures.iter().map(|&at| figures[at].width).fold(0.0, f32::max);
        let height =
            self.figures.iter().map(|&at| self.rise(graph, at) + figures[at].height + COLUMN_GAP);
        Node::new((0.0, self.indent(graph) + widest), height.sum())
    }

    fn draw(&self, graph: &Graph, figures: &[Figure], node: &Node, trunk: &str) -> String {
        let (left, mut top, mut svg) = (node.x + self.indent(graph), node.top, String::new());
        for &at in &self.figures {
            top += self.rise(graph, at);
            if let Some((source, arrow)) = self.source.zip(self.arrow(graph, at)) {
                let y = top + BOX_HEIGHT / 2.0;
                let path = format!("{trunk}V{y:.1}H{left:.1}");
                svg += &arrow.draw(
                    [&figures[source], &figures[at]],
                    &path,
                    node.x,
                    y - arrow.size().1 / 2.0 - 1.0,
                );
            }
            svg += &figures[at].draw(left + figures[at].width / 2.0, top, false);
            top += figures[at].height + COLUMN_GAP;
        }
        svg
    }

    fn arrow<'a>(&self, graph: &'a Graph, figure: usize) -> Option<&'a Arrow<'a>> {
        graph.arrows.get(&(self.source?, figure))
    }

    /// The room between the trunk and the figures, for the labels.
    fn indent(&self, graph: &Graph) -> f32 {
        let arrows = self.figures.iter().filter_map(|&figure| self.arrow(graph, figure));
        arrows.map(|arrow| arrow.size().0 + 18.0).fold(0.0, f32::max)
    }

    /// How far a figure's label reaches above it.
    fn rise(&self, graph: &Graph, figure: usize) -> f32 {
        self.arrow(graph, figure).map_or(0.0, |arrow| (arrow.size().1 - BOX_HEIGHT / 2.0).max(0.0))
    }
}

/// Where each route meets its two boxes. Arrows are spaced along a rim in the order in which
/// they leave it, so that none hides another's head. Those that have merged share one place.
fn ports(nodes: &[Node], routes: &[Vec<usize>], heights: &[f32]) -> Vec<[(f32, f32); 2]> {
    let rim = |own: usize, next: usize| (own, nodes[next].top > nodes[own].top);
    let ends =
        |route: &[usize]| [(route[0], route[1]), (route[route.len() - 1], route[route.len() - 2])];
    let mut rims: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (own, next) in routes.iter().flat_map(|route| ends(route)) {
        rims.entry(rim(own, next)).or_default().push(next);
    }
    for users in rims.values_mut() {
        users.sort_by(|&a, &b| nodes[a].x.total_cmp(&nodes[b].x));
        users.dedup();
    }
    let port = |(own, next): (usize, usize)| {
        let (node, users) = (&nodes[own], &rims[&rim(own, next)]);
        let slot = users.partition_point(|&user| nodes[user].x < nodes[next].x) as f32;
        let count = users.len() as f32;
        let pitch = ((2.0 * node.reach.0 - 20.0) / count).min(60.0);
        let below = heights.get(own).filter(|_| rim(own, next).1).copied().unwrap_or(0.0);
        (node.x + (slot - (count - 1.0) / 2.0) * pitch, node.top + below)
    };
    routes.iter().map(|route| ends(route).map(port)).collect()
}

/// A path from one port to the other. It is upright within a row, and bends only between rows.
fn curve(nodes: &[Node], route: &[usize], [first, last]: [(f32, f32); 2]) -> String {
    let is_down = last.1 > first.1;
    let edges =
        |node: &Node| if is_down { (node.top, node.bottom) } else { (node.bottom, node.top) };
    let mut from = (first.0, edges(&nodes[route[0]]).1);
    let mut path = format!("M{:.1} {:.1}", first.0, first.1);
    for (at, node) in route.iter().map(|&node| &nodes[node]).enumerate().skip(1) {
        let (mut x, (mut enter, leave)) = (node.x, edges(node));
        if at == route.len() - 1 {
            // The last stretch is straight, for the arrow's head.
            (x, enter) = (last.0, enter + if is_down { -8.0 } else { 8.0 });
        }
        if (x - from.0).abs() >= 0.05 {
            let ((x0, y0), middle) = (from, (from.1 + enter) / 2.0);
            path += &format!("V{y0:.1}C{x0:.1} {middle:.1} {x:.1} {middle:.1} {x:.1} {enter:.1}");
        }
        from = (x, leave);
    }
    path + &format!("V{:.1}", last.1)
}
