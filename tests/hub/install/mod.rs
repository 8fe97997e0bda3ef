//! Installing, upgrading, watching, restoring and removing hubgate.

mod certificates;
mod first_install;
mod lifecycle;
mod monitoring;
mod packaging;
