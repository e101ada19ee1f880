//! The `azurerm` backend.

use super::settings::{Address, Doubt, Settings, bucket_url, is_listed};

/// Each argument of the login, and the variable that stands in for it.
const LOGIN: [(&str, &str); 21] = [
    ("access_key", "ARM_ACCESS_KEY"),
    (
        "ado_pipeline_service_connection_id",
        "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
    ),
    ("client_certificate", "ARM_CLIENT_CERTIFICATE"),
    (
        "client_certificate_password",
        "ARM_CLIENT_CERTIFICATE_PASSWORD",
    ),
    ("client_certificate_path", "ARM_CLIENT_CERTIFICATE_PATH"),
    ("client_id", "ARM_CLIENT_ID"),
    ("client_id_file_path", "ARM_CLIENT_ID_FILE_PATH"),
    ("client_secret", "ARM_CLIENT_SECRET"),
    ("client_secret_file_path", "ARM_CLIENT_SECRET_FILE_PATH"),
    ("environment", "ARM_ENVIRONMENT"),
    ("oidc_request_token", "ARM_OIDC_REQUEST_TOKEN"),
    ("oidc_request_url", "ARM_OIDC_REQUEST_URL"),
    ("oidc_token", "ARM_OIDC_TOKEN"),
    ("oidc_token_file_path", "ARM_OIDC_TOKEN_FILE_PATH"),
    ("sas_token", "ARM_SAS_TOKEN"),
    ("subscription_id", "ARM_SUBSCRIPTION_ID"),
    ("tenant_id", "ARM_TENANT_ID"),
    ("use_azuread_auth", "ARM_USE_AZUREAD"),
    ("use_cli", "ARM_USE_CLI"),
    ("use_msi", "ARM_USE_MSI"),
    ("use_oidc", "ARM_USE_OIDC"),
];
/// These mean nothing to a read.
const HARMLESS_VARIABLES: &[&str] = &[
    "ARM_PARTNER_ID",
    "ARM_RESOURCE_PROVIDER_REGISTRATIONS",
    "ARM_SKIP_PROVIDER_REGISTRATION",
    "ARM_SNAPSHOT",
    "ARM_STORAGE_USE_AZUREAD",
];

pub(super) fn address(settings: &mut Settings) -> Result<Address, Doubt> {
    let variables = LOGIN.map(|(_, variable)| variable);
    settings.allow_variables(&["ARM_*"], &[&variables[..], HARMLESS_VARIABLES].concat())?;
    for (argument, variable) in LOGIN {
        settings.take_into(argument, variable);
    }
    settings.allow_paths(&Vec::from_iter(
        variables.into_iter().filter(|it| it.ends_with("_PATH")),
    ))?;
    let cloud = settings.host.var("ARM_ENVIRONMENT").unwrap_or("public");
    if !["public", "usgovernment", "china"].contains(&cloud) {
        return Err(format!("the backend's environment is `{cloud}`"));
    }
    choose_login(settings)?;

    let mut key = settings.need("key")?;
    key.extend(settings.workspace.iter().map(|name| format!("env:{name}")));
    let query = [("account", Some(settings.need("storage_account_name")?))];
    let bucket = bucket_url("az", &settings.need("container_name")?, &query)?;
    settings.allow_arguments(&["resource_group_name", "snapshot"])?;
    Ok(Address::Object { bucket, key })
}

/// Leaves only the variables of the login that the backend would take.
fn choose_login(settings: &mut Settings) -> Result<(), Doubt> {
    // The ledger's store follows these, and the backend does not.
    settings.unset(|name| is_listed(name, &["AZURE_*"]) && name != "AZURE_CONFIG_DIR");
    let mut keys = ["ARM_ACCESS_KEY", "ARM_SAS_TOKEN"].into_iter();
    if let Some(key) = keys.find(|name| settings.host.var(name).is_some()) {
        settings
            .unset(|name| name.starts_with("ARM_") && ![key, "ARM_ENVIRONMENT"].contains(&name));
    } else if settings.host.var("ARM_USE_AZUREAD") != Some("true") {
        return Err("the backend looks up the account's key".to_owned());
    } else if settings.host.var("ARM_USE_MSI").is_none() {
        settings.set("ARM_USE_MSI", "false");
    }
    Ok(())
}
