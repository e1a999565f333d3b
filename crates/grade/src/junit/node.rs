//! A node of JUnit's tree: an engine, a class, a method or one invocation of that.

use crate::results::Test;

#[derive(Default)]
pub struct Node {
    pub id: String,
    pub parent: Option<usize>,
    pub depth: usize,
    pub children: Vec<usize>,
    pub is_test: bool,
    /// Its own class, if it stands for one.
    pub class: String,
    pub label: String,
    pub title: Option<String>,
    /// Its test method, and the node of that, which is this one or above it.
    pub method: Option<(usize, usize)>,
    pub result: Option<Box<Test>>,
}

impl Node {
    /// Whether it is one of several runs that a method may have, by itself or with its class.
    pub fn is_invocation(&self) -> bool {
        self.label.ends_with(']') || self.id.contains("invocation:")
    }
}
