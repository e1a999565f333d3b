//! Depth-first search, without recursion.

/// The `open` nodes that the roots lead to, each after those that were first reached through it.
pub(crate) fn postorder<I: Iterator<Item = usize>>(
    mut open: Vec<bool>,
    roots: impl Iterator<Item = usize>,
    successors: impl Fn(usize) -> I,
) -> Vec<usize> {
    let (mut stack, mut finished) = (Vec::new(), Vec::new());
    for root in roots {
        stack.extend(std::mem::take(&mut open[root]).then(|| (root, successors(root))));
        while let Some((node, rest)) = stack.last_mut() {
            if let Some(next) = rest.find(|&next| std::mem::take(&mut open[next])) {
                stack.push((next, successors(next)));
            } else {
                finished.push(*node);
                stack.pop();
            }
        }
    }
    finished
}

/// For each node, a number that it shares with just the nodes that it can reach and be reached from.
pub(crate) fn components(successors: &[Vec<usize>]) -> Vec<usize> {
    let count = successors.len();
    let mut predecessors = vec![Vec::new(); count];
    for (node, own) in successors.iter().enumerate() {
        own.iter().for_each(|&next| predecessors[next].push(node));
    }
    let finished = postorder(vec![true; count], 0..count, |node| successors[node].iter().copied());
    let mut component = vec![usize::MAX; count];
    for &root in finished.iter().rev() {
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            if component[node] == usize::MAX {
                component[node] = root;
                pending.extend(&predecessors[node]);
            }
        }
    }
    component
}
