package gateway

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/s3blob"

	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/egress"
)

const defaultRegion = "us-east-1"

// mediaFolder is empty for a bucket.
func mediaFolder(settings config.Media, dataDir string) string {
	if settings.Bucket.IsSet() {
		return ""
	}
	return cmp.Or(settings.Folder.Value, filepath.Join(dataDir, "media"))
}

// newBucket returns the way to the media store. Opening one holds nothing and contacts nothing.
func newBucket(settings config.Media, dataDir string, policy egress.Policy) (func() (*blob.Bucket, error), error) {
	if !settings.Bucket.IsSet() {
		folder := mediaFolder(settings, dataDir)
		return func() (*blob.Bucket, error) {
			// The system's temporary folder may be in memory, or on another disk.
			return fileblob.OpenBucket(folder, &fileblob.Options{CreateDir: true, DirFileMode: 0o700, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
		}, config.OnlyWith(settings, "a folder, since it names no bucket,", "folder")
	}
	if settings.Folder.IsSet() || !settings.AccessKeyID.IsSet() || !settings.SecretAccessKey.IsSet() {
		return nil, settings.Errorf("names a bucket, so it needs access_key_id and secret_access_key, and no folder")
	}
	// The client is built by hand, or the SDK would look for credentials on the network and ignore --offline.
	options := s3.Options{
		Region: cmp.Or(settings.Region.Value, defaultRegion), HTTPClient: policy.Trusted(),
		Credentials: credentials.NewStaticCredentialsProvider(settings.AccessKeyID.Value, settings.SecretAccessKey.Value, ""),
		// Many compatible servers refuse the checksums that the SDK otherwise adds.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired, ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	}
	if settings.Endpoint.IsSet() {
		endpoint, err := reachable(settings.Endpoint, policy)
		if err != nil {
			return nil, err
		}
		options.BaseEndpoint, options.UsePathStyle = new(endpoint.String()), true
	}
	bucket, err := s3blob.OpenBucket(context.Background(), s3.New(options), settings.Bucket.Value,
		&s3blob.Options{RequestChecksumCalculation: options.RequestChecksumCalculation})
	return func() (*blob.Bucket, error) { return bucket, nil }, err
}
