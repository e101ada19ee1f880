variable "admin_arn" {
  description = "The IAM role or user that runs stack. It becomes the cluster's administrator."
  type        = string
}

variable "region" {
  type    = string
  default = "eu-west-1"
}

terraform "platform" {
  source = "./platform"
  inputs = {
    name         = "shop"
    region       = var.region
    admin_arn    = var.admin_arn
    cluster_tags = { team = "platform" }
    replicas     = 2
    hostname     = "shop.example.com"
  }
}
