//! The twin, driven through its endpoints on a paused clock.

mod admission;
mod arm;
mod custom_controllers;
mod deployments;
mod eviction;
mod faults;
mod generated;
mod harm;
mod jobs;
mod kinds;
mod kubernetes;
mod login;
mod losses;
mod nodes;
mod objects;
mod operator;
mod outages;
mod replica_sets;
mod rollback;
mod scheduling;
mod templates;
mod upgrade;
mod versions;
mod volumes;
mod watches;
