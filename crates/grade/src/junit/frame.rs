//! The frames of a cell that runs tests: a letter, and then fields that each end in NUL.
//!
//! `java/tester/skep/tester/Wire.java` is the other side.

use skep_run::Limit;

use super::tree::Tree;

/// What the supervisor is to do about a frame.
pub enum Heard {
    Noted,
    /// A test has started or finished, so what comes next gets time of its own.
    NewPhase,
    /// The cell waits for these ids of what it must not run.
    Plan(String),
    End(Parting),
}

/// How the conversation with a cell ended.
pub enum Parting {
    /// It ran all that it was to, or it asks for a fresh cell.
    Done,
    Over(Limit),
    /// JUnit itself threw.
    Threw(String),
    /// The report says why.
    Closed,
    Nonsense,
}

pub fn hear(tree: &mut Tree, frame: &[u8]) -> Heard {
    let Some((&kind, body)) = frame.split_first() else { return Heard::End(Parting::Nonsense) };
    let text = String::from_utf8_lossy(body);
    let fields: Vec<_> = text.split_terminator('\0').collect();
    let phase = |is_new| if is_new { Heard::NewPhase } else { Heard::Noted };
    let heard = match (kind, &fields[..]) {
        (b'T' | b'C', _) => tree.add(kind == b'T', &fields).map(|()| Heard::Noted),
        (b'P', []) => tree.plan().map(|left_out| Heard::Plan(left_out.join("\0"))),
        (b'S', [id]) => Some(phase(tree.start(id))),
        (b'F', _) => tree.finish(&fields).map(phase),
        (b'O', _) => {
            tree.print(body);
            Some(Heard::Noted)
        }
        (b'E' | b'R', []) => Some(Heard::End(Parting::Done)),
        (b'L', []) => Some(Heard::End(Parting::Over(Limit::Output))),
        (b'M', []) => Some(Heard::End(Parting::Over(Limit::Memory))),
        (b'X', [message]) => Some(Heard::End(Parting::Threw((*message).into()))),
        _ => None,
    };
    heard.unwrap_or(Heard::End(Parting::Nonsense))
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::scheme::Scheme;

    /// How many frames are heard before one ends the conversation.
    fn heard(frames: impl Iterator<Item = String>) -> usize {
        let scheme = Scheme { selection: Default::default(), manifest: Default::default() };
        let mut tree = Tree::new(&scheme, "A");
        frames
            .take_while(|frame| !matches!(hear(&mut tree, frame.as_bytes()), Heard::End(_)))
            .count()
    }

    fn node(id: usize, parent: usize, class: &str) -> String {
        format!("T{id}\0{parent}\0{class}\0\0\0a\0a\0\0\0\0\0\0")
    }

    #[test]
    fn a_cell_gets_one_plan_and_so_one_fresh_budget() {
        assert_eq!(heard(["P", "P"].map(String::from).into_iter()), 1);
    }

    #[test]
    fn short_frames_make_no_large_or_deep_tree() {
        let beneath = |class: &str| {
            heard([node(0, 0, class)].into_iter().chain((1..1000).map(|id| node(id, 0, ""))))
        };
        assert_eq!(beneath("A"), 1000);
        assert!(beneath(&"A".repeat(400_000)) < 200);
        assert_eq!(heard((1..1000).map(|id| node(id, id - 1, "A"))), 256);
    }
}
