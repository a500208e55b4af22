default_environment: default
environments:
  default:
    connections:
      google_cloud_platform:
        - name: gcp-default
          project_id: ${GOOGLE_CLOUD_PROJECT}
          location: US
          use_application_default_credentials: true
