//! Hosts that boot an image with all of Kubernetes in it.

use super::{Exit, Hosts, Shell, host_at};
use crate::cluster::Cluster;
use crate::description::is_version;
use crate::{Error, Installer};

impl Hosts {
    /// As a provider's API would: installs the image, and reboots the machine under whatever runs on it.
    pub fn reinstall(
        &mut self,
        cluster: &mut Cluster,
        name: &str,
        version: &str,
    ) -> Result<(), Error> {
        let name = host_at(cluster, name)
            .filter(|_| self.installer == Some(Installer::Image))
            .ok_or_else(|| Error::Reinstall(format!("no machine `{name}` boots an image")))?;
        let mut shell = Shell::as_root(cluster, self, &name);
        shell.install_image(version).map_err(|(_, why)| Error::Reinstall(why))?;
        shell.reboot();
        self.carry_on(cluster);
        cluster.settle();
        Ok(())
    }
}

impl Shell<'_> {
    pub(super) fn image_command(&mut self, words: &[&str]) -> Option<Exit> {
        match (self.hosts.installer?, words) {
            (Installer::Image, ["install-image", version]) => Some(self.install_image(version)),
            _ => None,
        }
    }

    /// Nothing that runs is touched, and etcd's data stays.
    fn install_image(&mut self, version: &str) -> Exit {
        self.needs_root()?;
        if !is_version(version) {
            return Err((
                2,
                format!("there is no image {version:?}; give a version such as 1.34.3"),
            ));
        }
        if self.cluster.faults.fails_install(self.name, version) {
            return Err((1, format!("the image {version} could not be written")));
        }
        self.install_kubernetes(version);
        Ok(format!("The next boot runs {version}.\n"))
    }
}
