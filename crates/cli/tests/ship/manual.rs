//! The code and the links in README.md and docs/.

#![allow(dead_code, reason = "the test of the parser is in another program, and uses a part")]

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

pub struct Page {
    /// As from the repository's root.
    pub path: String,
    pub blocks: Vec<Block>,
    /// Code within a line of prose.
    pub spans: Vec<Block>,
    /// Where its links and pictures lead.
    pub links: Vec<String>,
    pub headings: Vec<String>,
}

pub struct Block {
    /// The page and line.
    pub at: String,
    pub language: String,
    /// The word after the language.
    pub file: Option<String>,
    pub text: String,
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub fn pages() -> Vec<Page> {
    let mut paths = vec!["README.md".to_owned()];
    for folder in ["docs", "docs/performance", "docs/tutorials"] {
        let entries = in_repository(folder).read_dir().unwrap();
        paths.extend(
            entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display())),
        );
    }
    paths.sort();
    paths.iter().filter(|path| path.ends_with(".md")).map(|path| Page::read(path)).collect()
}

/// Without the files of tutorials, which only work together with the rest of their page.
pub fn blocks_in(language: &str) -> impl Iterator<Item = Block> {
    let blocks = pages().into_iter().flat_map(|page| {
        let is_tutorial = page.is_tutorial();
        page.blocks.into_iter().filter(move |block| !is_tutorial || block.file.is_none())
    });
    blocks.filter(move |block| block.language == language)
}

/// Fails with all the faults, or if so few examples were tried that some must have been missed.
#[track_caller]
pub fn conclude(results: &[Result<(), String>], at_least: usize) {
    let faults: Vec<_> = results.iter().filter_map(|result| result.clone().err()).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
    assert!(results.len() >= at_least, "only {} examples were found", results.len());
}

impl Page {
    pub fn read(path: &str) -> Self {
        let source = fs::read_to_string(in_repository(path)).unwrap();
        let (mut blocks, mut spans) = (Vec::new(), Vec::new());
        let (mut links, mut headings) = (Vec::new(), Vec::new());
        let block = |offset: usize, info: &str, text: String| {
            let mut words = info.split_whitespace().map(str::to_owned);
            let at = format!("{path}:{}", source[..offset].matches('\n').count() + 1);
            Block { at, language: words.next().unwrap_or_default(), file: words.next(), text }
        };
        let mut events = Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter();
        while let Some((event, range)) = events.next() {
            match event {
                Event::Code(text) => spans.push(block(range.start, "", text.into_string())),
                Event::Start(Tag::CodeBlock(kind)) => {
                    let text = events.by_ref().map_while(|(event, _)| match event {
                        Event::Text(text) => Some(text.into_string()),
                        _ => None,
                    });
                    let info = match &kind {
                        CodeBlockKind::Fenced(info) => info,
                        CodeBlockKind::Indented => "",
                    };
                    blocks.push(block(range.start, info, text.collect()));
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => {
                    headings.push(source[range].trim_start_matches('#').trim().to_owned());
                }
                _ => {}
            }
        }
        Self { path: path.into(), blocks, spans, links, headings }
    }

    /// Whether its reader has only what the page shows, and `examples/`.
    pub fn is_tutorial(&self) -> bool {
        self.path == "README.md" || self.path.starts_with("docs/tutorials/")
    }
}

impl Block {
    pub fn is_transcript(&self) -> bool {
        self.text.starts_with("$ ")
    }
}
