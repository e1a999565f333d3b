//! Waits for a change in the node's state.

use tokio::sync::Notify;

/// Waits until `look` finds something. Whoever changes what it looks at rings `bell` for all waiters.
pub(super) async fn until<T>(bell: &Notify, mut look: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(found) = look() {
            return found;
        }
        bell.notified().await;
    }
}
