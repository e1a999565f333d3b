//! The page, in Chromium and in Firefox.

mod editing;
mod results;
mod session;
mod states;
mod steps;
mod uploads;
