# These need the nodes, the NAT route and the access entry, and mention none of them.

resource "kubernetes_namespace_v1" "sites" {
  metadata {
    name = "sites"
  }
}

resource "helm_release" "sites" {
  name      = "sites"
  namespace = kubernetes_namespace_v1.sites.metadata[0].name
  chart     = "${path.module}/charts/sites"
  values    = [yamlencode({ replicas = var.replicas })]
}

# The provider looks this kind up while it plans, so the release has to be there by then.
resource "kubernetes_manifest" "site" {
  manifest = {
    apiVersion = "example.com/v1"
    kind       = "Site"
    metadata   = { name = var.name, namespace = helm_release.sites.namespace }
    spec       = { hostname = var.hostname }
  }
}
