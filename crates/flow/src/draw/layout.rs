//! A layered layout: ranks from top to bottom, and rows ordered to reduce crossings.
//!
//! Boxes take the even rows. A link is a chain of points, one in each row that it crosses, and
//! the first is wide enough for its label, so nothing is drawn over anything else. After their
//! labels, links to the same box share their points.

use rustc_hash::FxHashMap;

use crate::limits::DRAWN_POINTS;
use crate::{Error, Result};

pub struct Link {
    pub from: usize,
    pub to: usize,
    /// The width and height of its label.
    pub label: (f32, f32),
}

/// A box, or a point of a link. The link passes through `x`.
#[derive(Clone, Default)]
pub struct Node {
    pub x: f32,
    /// The edges of its row. A box hangs from the top.
    pub top: f32,
    pub bottom: f32,
    /// How far it reaches to the left and to the right of `x`.
    pub reach: (f32, f32),
    pub height: f32,
    row: usize,
    /// Its neighbours in the row above, and in the row below.
    neighbours: [Vec<usize>; 2],
}

pub struct Layout {
    /// The boxes come first.
    pub nodes: Vec<Node>,
    /// For each link, its nodes from source to target. The second bears its label.
    pub routes: Vec<Vec<usize>>,
    pub width: f32,
    pub height: f32,
}

const GAP: f32 = 18.0;
const MARGIN: f32 = 28.0;
const SWEEPS: usize = 12;

/// The nodes given are the boxes, and need only their reach and height. No link may join a box to itself.
/// The last `tall` boxes lead nowhere. They go in the lowest row, where they stretch no link.
pub fn arrange(mut nodes: Vec<Node>, links: &[Link], start: usize, tall: usize) -> Result<Layout> {
    for (index, rank) in ranks(nodes.len(), links, start, tall).into_iter().enumerate() {
        nodes[index].row = 2 * rank;
    }
    let (mut shared, mut points) = (FxHashMap::default(), 0);
    let mut routes = Vec::new();
    for link in links {
        points += nodes[link.from].row.abs_diff(nodes[link.to].row);
        if points > DRAWN_POINTS {
            return Err(Error::new("the flow has too many long transitions to draw"));
        }
        routes.push(route(&mut nodes, link, &mut shared));
    }
    let mut rows = vec![Vec::new(); nodes.iter().map(|node| node.row + 1).max().unwrap_or(0)];
    nodes.iter().enumerate().for_each(|(index, node)| rows[node.row].push(index));
    for sweep in 0..4 * SWEEPS {
        // The first sweeps order each row by its neighbours on one side; the rest only straighten.
        let (side, ordering) = (sweep % 2, sweep < SWEEPS);
        let count = rows.len();
        for row in (0..count).map(|row| if side == 0 { row } else { count - 1 - row }) {
            place(
                &mut nodes,
                &mut rows[row],
                if ordering { side..side + 1 } else { 0..2 },
                ordering,
            );
        }
    }
    let left = nodes.iter().map(|node| node.x - node.reach.0).fold(f32::MAX, f32::min);
    let (mut width, mut top) = (0.0f32, MARGIN);
    for row in &rows {
        let height = row.iter().map(|&index| nodes[index].height).fold(0.0, f32::max);
        for &index in row {
            let node = &mut nodes[index];
            (node.x, node.top, node.bottom) = (node.x - left + MARGIN, top, top + height);
            width = width.max(node.x + node.reach.1 + MARGIN);
        }
        top += height + GAP * 1.5;
    }
    Ok(Layout { nodes, routes, width, height: top })
}

impl Node {
    pub fn new(reach: (f32, f32), height: f32) -> Self {
        Self { reach, height, ..Self::default() }
    }

    pub fn middle(&self) -> f32 {
        (self.top + self.bottom) / 2.0
    }
}

/// Longest paths, once the links that close cycles are turned round.
fn ranks(count: usize, links: &[Link], start: usize, tall: usize) -> Vec<usize> {
    let mut successors = vec![Vec::new(); count];
    links.iter().for_each(|link| successors[link.from].push(link.to));
    let roots = std::iter::once(start).chain(0..count);
    let finished =
        crate::graph::postorder(vec![true; count], roots, |node| successors[node].iter().copied());
    let (mut ranks, mut done) = (vec![0; count], vec![false; count]);
    for &node in finished.iter().rev() {
        done[node] = true;
        for &next in successors[node].iter().filter(|&&next| !done[next]) {
            ranks[next] = ranks[next].max(ranks[node] + 1);
        }
    }
    let lowest = ranks.iter().copied().max().unwrap_or(0);
    ranks[count - tall..].fill(lowest);
    // What the start does not lead to, such as the handling of errors, goes as low as it can.
    // That keeps it out of the way of the main line.
    for &node in finished.iter().skip_while(|&&node| node != start).skip(1) {
        let below =
            successors[node].iter().map(|&next| ranks[next]).filter(|&rank| rank > ranks[node]);
        ranks[node] = below.min().map_or(ranks[node], |rank| rank - 1);
    }
    ranks
}

/// `shared` has the points of earlier links, by their target and their row.
fn route(
    nodes: &mut Vec<Node>,
    link: &Link,
    shared: &mut FxHashMap<(usize, usize), usize>,
) -> Vec<usize> {
    let (from, to) = (nodes[link.from].row, nodes[link.to].row);
    let mut chain = vec![link.from];
    for step in 1..from.abs_diff(to) {
        let row = if from < to { from + step } else { from - step };
        let mut add = |(width, height)| {
            nodes.push(Node { row, ..Node::new((0.0, width), height) });
            nodes.len() - 1
        };
        chain.push(match step {
            1 => add(link.label),
            _ => *shared.entry((link.to, row)).or_insert_with(|| add((0.0, 0.0))),
        });
    }
    chain.push(link.to);
    for pair in chain.windows(2) {
        let (upper, lower) = if from < to { (pair[0], pair[1]) } else { (pair[1], pair[0]) };
        if !nodes[lower].neighbours[0].contains(&upper) {
            nodes[lower].neighbours[0].push(upper);
            nodes[upper].neighbours[1].push(lower);
        }
    }
    chain
}

/// Moves a row's nodes as near to their neighbours as they can go without touching.
fn place(nodes: &mut [Node], row: &mut [usize], sides: std::ops::Range<usize>, reorder: bool) {
    let wish = |&index: &usize| {
        // Two points of one link pull hardest, which keeps long links straight.
        let pull = |other: usize| {
            if nodes[index].reach.0 + nodes[other].reach.0 == 0.0 { 8.0 } else { 1.0 }
        };
        let near = nodes[index].neighbours[sides.clone()].iter().flatten();
        let (sum, total) = near.fold((0.0, 0.0), |(sum, total), &other| {
            (sum + pull(other) * nodes[other].x, total + pull(other))
        });
        (index, if total == 0.0 { nodes[index].x } else { sum / total })
    };
    let mut wishes: Vec<(usize, f32)> = row.iter().map(wish).collect();
    if reorder {
        wishes.sort_by(|a, b| a.1.total_cmp(&b.1));
    }
    // Nodes that would overlap are pooled, and the pool sits at the mean of their wishes.
    let (mut pools, mut offsets, mut edge) = (Vec::<(f32, usize)>::new(), Vec::new(), 0.0);
    for &(index, wish) in &wishes {
        let offset = edge + nodes[index].reach.0;
        edge = offset + nodes[index].reach.1 + GAP;
        offsets.push(offset);
        let (mut sum, mut count) = (wish - offset, 1);
        while let Some(last) = pools.pop_if(|last| last.0 / last.1 as f32 > sum / count as f32) {
            (sum, count) = (sum + last.0, count + last.1);
        }
        pools.push((sum, count));
    }
    let shifts =
        pools.into_iter().flat_map(|(sum, count)| std::iter::repeat_n(sum / count as f32, count));
    for (position, shift) in shifts.enumerate() {
        row[position] = wishes[position].0;
        nodes[row[position]].x = shift + offsets[position];
    }
}
