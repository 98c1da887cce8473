package ec2

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// account is the AWS account that an access key belongs to.
type account struct{ accessKey, id string }

// Identity implements [backend.Identifier], as "ec2/ACCOUNT/REGION". Unless the
// credentials name their account, it asks STS once for each access key, which
// needs no permission.
func (c *Compute) Identity(ctx context.Context) (string, error) {
	options := c.client.Options()
	if options.Credentials == nil {
		return "", errors.New("the EC2 client has no credentials")
	}
	credentials, err := options.Credentials.Retrieve(ctx)
	if err != nil {
		return "", fmt.Errorf("get AWS credentials: %w", err)
	}
	id, err := c.accountOf(ctx, credentials)
	if err != nil {
		return "", err
	}
	return "ec2/" + id + "/" + options.Region, nil
}

func (c *Compute) accountOf(ctx context.Context, credentials aws.Credentials) (string, error) {
	if credentials.AccountID != "" {
		return credentials.AccountID, nil
	}
	if known := c.account.Load(); known != nil && known.accessKey == credentials.AccessKeyID {
		return known.id, nil
	}
	caller, err := c.sts.GetCallerIdentity(ctx, nil, func(o *sts.Options) {
		o.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials, nil })
	})
	if err != nil {
		return "", classify(err)
	}
	if aws.ToString(caller.Account) == "" {
		return "", errors.New("the reply to GetCallerIdentity names no account")
	}
	c.account.Store(&account{credentials.AccessKeyID, *caller.Account})
	return *caller.Account, nil
}

// newSTS returns an STS client that connects as an EC2 client does.
func newSTS(o sdk.Options) *sts.Client {
	return sts.New(sts.Options{
		Region: o.Region, BaseEndpoint: o.BaseEndpoint, HTTPClient: o.HTTPClient, Retryer: o.Retryer,
		EndpointOptions: sts.EndpointResolverOptions{
			UseFIPSEndpoint: o.EndpointOptions.UseFIPSEndpoint, UseDualStackEndpoint: o.EndpointOptions.UseDualStackEndpoint,
		},
	})
}
