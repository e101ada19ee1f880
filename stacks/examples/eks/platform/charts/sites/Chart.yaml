apiVersion: v2
name: sites
description: A web server, and the Site kind.
version: 0.1.0
