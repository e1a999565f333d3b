//! `skep flow`, end to end.

#![cfg(feature = "flow")]

mod check;
mod django;
mod proxy;
mod service;
mod shop;
#[path = "../support/web/mod.rs"]
mod web;

use std::process::Command;

const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shop/shop.xml");
/// What the guard logs before its port.
const READY: &str = " at http://127.0.0.1:";

fn skep(subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skep"));
    command.args(["flow", subcommand]);
    command
}

fn guard(upstream: &str, options: &[&str]) -> web::Server {
    let mut command = skep("guard");
    command.args([SHOP, "--listen=127.0.0.1:0", "--upstream", &format!("http://{upstream}")]);
    web::Server::start(command.args(options), READY)
}

/// A port on which no one listens. A server can, if it is told to, but none gets it by chance.
struct ReservedPort {
    address: String,
    _socket: std::net::TcpListener,
}

impl ReservedPort {
    fn new() -> Self {
        use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, socket_with, sockopt};
        let socket =
            socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None);
        let socket = std::net::TcpListener::from(socket.unwrap());
        sockopt::set_socket_reuseaddr(&socket, true).unwrap();
        bind(&socket, &std::net::SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
        Self { address: socket.local_addr().unwrap().to_string(), _socket: socket }
    }
}

fn signal(server: &web::Server, name: &str) {
    let kill = format!("kill -{name} {}", server.id());
    Command::new("sh").args(["-c", &kill]).status().unwrap();
}
