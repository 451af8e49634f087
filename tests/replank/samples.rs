//! The parts that only some of the twin's samples have.

use replank::rehearsal::twin::{
    AzureDescription, GeneratorOutput, Infrastructure, Installer, PackageManager, PlainMachine,
    Sample,
};

/// Each panics for a sample of the other kind.
pub trait SampleParts {
    fn before(&self) -> &GeneratorOutput;
    fn after(&self) -> &GeneratorOutput;
    fn azure(&self) -> &AzureDescription;
    fn outputs_mut(&mut self) -> [&mut GeneratorOutput; 2];
    fn azure_mut(&mut self) -> &mut AzureDescription;
    fn machines_mut(&mut self) -> &mut Vec<PlainMachine>;
    fn use_packages(&mut self, manager: PackageManager);

    fn before_mut(&mut self) -> &mut GeneratorOutput {
        let [before, _] = self.outputs_mut();
        before
    }

    fn after_mut(&mut self) -> &mut GeneratorOutput {
        let [_, after] = self.outputs_mut();
        after
    }
}

impl SampleParts for Sample {
    fn before(&self) -> &GeneratorOutput {
        &self.templates.as_ref().unwrap().before
    }

    fn after(&self) -> &GeneratorOutput {
        &self.templates.as_ref().unwrap().after
    }

    fn azure(&self) -> &AzureDescription {
        self.description.azure().unwrap()
    }

    fn outputs_mut(&mut self) -> [&mut GeneratorOutput; 2] {
        let templates = self.templates.as_mut().unwrap();
        [&mut templates.before, &mut templates.after]
    }

    fn azure_mut(&mut self) -> &mut AzureDescription {
        self.description.azure_mut().unwrap()
    }

    fn machines_mut(&mut self) -> &mut Vec<PlainMachine> {
        let Infrastructure::Plain { machines, .. } = &mut self.description.infrastructure else {
            panic!("its machines are VMs")
        };
        machines
    }

    fn use_packages(&mut self, manager: PackageManager) {
        let Infrastructure::Plain { installer, .. } = &mut self.description.infrastructure else {
            panic!("its machines are VMs")
        };
        *installer = Installer::Kubeadm(manager);
    }
}
