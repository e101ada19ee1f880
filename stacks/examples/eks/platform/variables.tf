variable "name" {
  description = "The cluster's name, and the prefix of its roles."
  type        = string
}

variable "region" {
  type = string
}

variable "admin_arn" {
  description = "The IAM role or user that applies this module."
  type        = string
}

variable "cluster_tags" {
  type = map(string)
}

variable "replicas" {
  type = number
}

variable "hostname" {
  type = string
}
