//! `skep flow`, end to end.

#![cfg(feature = "flow")]

mod check;
mod proxy;
mod shop;
#[path = "../support/web/mod.rs"]
mod web;

use std::process::Command;

const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shop/shop.xml");

fn skep(subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skep"));
    command.args(["flow", subcommand]);
    command
}

fn guard(upstream: &str, options: &[&str]) -> web::Server {
    let mut command = skep("guard");
    command.args([SHOP, "--listen=127.0.0.1:0", "--upstream", &format!("http://{upstream}")]);
    web::Server::start(command.args(options), " at http://127.0.0.1:")
}
