//! What a node reads of its operator and its signers.

use std::sync::LazyLock;

use skep_mesh::{Hash, Name, PublicKey, SecretKey, Token};

use super::{saved, text};

/// As a token's file, which no one has signed, and as the facts of a token that is signed.
pub fn token(input: &[u8]) {
    static KEY: LazyLock<SecretKey> = LazyLock::new(SecretKey::generate);
    let loaded = Token::load(&saved("a.token", input));
    assert!(loaded.and_then(|token| token.verify([KEY.public()])).is_err());
    skep_mesh::node::fuzz::token(&text(input), &KEY);
}

pub fn config(input: &[u8]) {
    skep_mesh::node::fuzz::config(&saved("node/node.toml", input).with_file_name(""));
}

pub fn words(input: &[u8]) {
    let text = text(input);
    if let Ok(key) = text.parse::<PublicKey>() {
        assert_eq!(key.to_string().parse().ok(), Some(key));
    }
    if let Ok(hash) = text.parse::<Hash>() {
        assert_eq!(hash.to_string().parse().ok(), Some(hash));
    }
    if let Ok(name) = text.parse::<Name>() {
        assert!(!name.as_str().contains('/') && !name.as_str().starts_with('.'));
    }
    _ = (
        skep_mesh::percent(&text),
        skep_text::units::duration(&text).map(skep_text::units::rough_duration),
    );
}
